"""The functions of a `GraphDef`. A call copies the body; a dataset's op gets it as a graph."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from headrace.formats import protos
from headrace.graph import Op, Operation, Tensor, constant, control_dependencies, get_default_graph
from headrace.graph.functions import has_effect
from headrace.ops import basics, control, gradients
from headrace.ops.exporting.library import captures_argument
from headrace.ops.functions import calls
from headrace.ops.importing import definitions
from headrace.ops.importing.definitions import Unsupported
from headrace.ops.importing.nodes import Node, Port

#: The outputs of the ops that have several, and no schema here.
_OUTPUTS = {
    "Merge": ["output", "value_index"], "Switch": ["output_false", "output_true"],
    "RefSwitch": ["output_false", "output_true"], "TensorArrayV3": ["handle", "flow"],
    "TensorArrayGradV3": ["grad_handle", "flow_out"], "TensorArrayConcatV3": ["value", "lengths"],
    "TensorListConcatV2": ["tensor", "lengths"],
}  # fmt: skip
_CALLS = ("PartitionedCall", "StatefulPartitionedCall")
CONDITIONALS = ("Case", "If", "StatelessIf")
_CONTROL = (*CONDITIONALS, "For", "StatelessWhile", "SymbolicGradient", "While")


class Body(NamedTuple):
    nodes: list[Node]
    arguments: list[str]
    results: list[Port]
    #: The nodes that every call runs, besides those that have effects.
    targets: list[str]


#: Imports a body, in the current scopes, for its arguments. Gives the results and the targets.
Inliner = Callable[[Body, Sequence[Tensor]], tuple[list[Tensor], list[Operation]]]


class Library:
    def __init__(self, inline: Inliner) -> None:
        self._inline = inline
        self._functions: dict[str, Any] = {}
        self._gradients: dict[str, str] = {}
        self._calling: list[str] = []

    def add(self, library: Any) -> None:
        self._functions.update((function.signature.name, function) for function in library.function)
        self._gradients.update((g.function_name, g.gradient_func) for g in library.gradient)

    def handles(self, node: Node) -> bool:
        return node.op in self._functions or node.op in (*_CALLS, *_CONTROL)

    def convert(self, node: Node, name: str, inputs: list[Tensor]) -> Operation:
        effects: list[Operation] = []
        if node.op in _CONTROL:
            results = self._control(node, inputs)
        else:
            own = protos.NameAttrList(name=node.op, attr=dict(node.attrs))
            called = node.attrs["f"].func if node.op in _CALLS else own
            results, effects = self._call(called, inputs)
            if results and called.name in self._gradients:
                rule = functools.partial(self._stated_gradient, called, len(results))
                results = gradients.with_gradient(results, inputs, rule)
        with control_dependencies(effects):
            return basics.identity_n(results, name)[0].op if results else basics.no_op(name)

    # Bodies

    def _function(self, called: Any) -> Any:
        if called.name not in self._functions:
            raise Unsupported(f"its function {called.name} is not in the file")
        return self._functions[called.name]

    def _body(self, called: Any) -> Body:
        function = self._function(called)
        values = {attr.name: attr.default_value for attr in function.signature.attr}
        values.update(called.attr)
        typed = {node.name: Node(node.name, node.op, attrs=node.attr) for node in function.node_def}
        for node in typed.values():
            node.attrs = {key: values.get(v.placeholder, v) for key, v in node.attrs.items()}

        def port_of(text: str) -> Port:
            name, output, index, *_ = *text.split(":"), "", ""
            if not index:
                return Port.parse(text)
            return Port(name, self._offset(typed.get(name), output) + int(index))

        nodes = [Node.parse(proto, port_of) for proto in function.node_def]
        for node in nodes:
            node.attrs = typed[node.name].attrs
        results = [port_of(function.ret[arg.name]) for arg in function.signature.output_arg]
        arguments = [arg.name for arg in function.signature.input_arg]
        return Body(nodes, arguments, results, list(function.control_ret.values()))

    def _offset(self, node: Node | None, output: str) -> int:
        """Where the tensors of a named output begin."""
        if node is None:
            return 0
        sizes = dict.fromkeys(_OUTPUTS.get(node.op, ()), 1)
        if node.op in self._functions:
            sizes = {arg.name: 1 for arg in self._functions[node.op].signature.output_arg}
        elif not sizes and (definition := definitions.find(node.op)):
            for arg in definition.schema.outputs:
                listed = len(node.attr(arg.types_attr, ())) if arg.types_attr else 1
                sizes[arg.name] = node.attr(arg.count_attr, 1) if arg.count_attr else listed
        return sum(list(sizes.values())[: list(sizes).index(output)]) if output in sizes else 0

    def _call(self, called: Any, inputs: Sequence[Tensor]) -> tuple[list[Tensor], list[Operation]]:
        if called.name in self._calling:
            raise Unsupported("a function that calls itself")
        body, graph = self._body(called), get_default_graph()
        if len(inputs) != len(body.arguments):
            raise ValueError(f"{called.name} takes {len(body.arguments)} inputs, not {len(inputs)}")
        self._calling.append(called.name)
        try:
            before = graph.version
            results, targets = self._inline(body, inputs)
        finally:
            self._calling.pop()
        return results, targets + list(filter(has_effect, graph.get_operations()[before:]))

    def _results(self, called: Any, inputs: Sequence[Tensor]) -> list[Tensor]:
        """A call inside a branch or a loop, whose effects come before its results."""
        with get_default_graph().name_scope("call"):
            results, effects = self._call(called, inputs)
        with control_dependencies(effects):
            return [basics.Identity(result) for result in results] if effects else results

    # Control flow and gradients

    def _control(self, node: Node, inputs: list[Tensor]) -> list[Tensor]:
        def branch(called: Any) -> Callable[[], list[Tensor]]:
            def build() -> list[Tensor]:
                with get_default_graph().name_scope("call"):
                    results, effects = self._call(called, inputs[1:])
                with control_dependencies(effects):  # with no results, it needs one to wait for
                    return [basics.Identity(result) for result in results or [constant(True)]]

            return build

        if node.op == "SymbolicGradient":
            return self._gradient(node.attrs["f"].func, inputs)
        if node.op == "Case":
            branches = [branch(called) for called in node.attrs["branches"].list.func]
            return control.switch_case(inputs[0], branches)
        if node.op.endswith("If"):
            then, otherwise = (
                branch(node.attrs[key].func) for key in ("then_branch", "else_branch")
            )
            return control.cond(calls.truth(inputs[0]), then, otherwise, strict=True)
        return self._loop(node, inputs)

    def _loop(self, node: Node, inputs: list[Tensor]) -> list[Tensor]:
        """What the body only passes on stays outside."""
        called = node.attrs["body"].func
        bounds, inputs = (inputs[:3], inputs[3:]) if node.op == "For" else ([], inputs)
        body = self._body(called)
        passed = {n.name: n.inputs[0] for n in body.nodes if n.op == "Identity"}
        pairs = zip(body.arguments[len(bounds) // 3 :], body.results, inputs, strict=True)
        moving = [
            index
            for index, (argument, result, _) in enumerate(pairs)
            if passed.get(result.node, result).node != argument
        ]

        def whole(values: Sequence[Tensor]) -> list[Tensor]:
            changed = dict(zip(moving, values, strict=True))
            return [changed.get(index, tensor) for index, tensor in enumerate(inputs)]

        def test(count: Tensor, *values: Tensor) -> Tensor:
            if bounds:
                return (bounds[1] - bounds[0] - count * bounds[2]) * bounds[2] > 0
            return calls.truth(self._results(node.attrs["cond"].func, whole(values))[0])

        def step(count: Tensor, *values: Tensor) -> list[Tensor]:
            position = [bounds[0] + count * bounds[2]] if bounds else []
            with get_default_graph().name_scope("call"):
                results, effects = self._call(called, position + whole(values))
            with control_dependencies(effects):
                return [count + 1, *(results[index] for index in moving)]

        count, *final = calls.loose_loop(test, step, [0, *(inputs[index] for index in moving)])
        with control_dependencies([count]):
            return [basics.Identity(tensor) for tensor in whole(final)]

    def _gradient(self, called: Any, inputs: Sequence[Tensor]) -> list[Tensor]:
        if called.name in self._gradients:
            stated = protos.NameAttrList(name=self._gradients[called.name], attr=called.attr)
            return self._results(stated, inputs)
        count = len(self._function(called).signature.input_arg)
        arguments = [basics.Identity(tensor) for tensor in inputs[:count]]
        results = self._results(called, arguments)
        found = gradients.gradients(
            results, arguments, list(inputs[count:]), unconnected_gradients="zero"
        )
        return [basics.Identity(gradient) for gradient in found]

    def _stated_gradient(self, called: Any, count: int, op: Operation, *grads: Any) -> list[Any]:
        return [None] * count + self._gradient(called, [*op.inputs[count:], *grads[:count]])

    # Datasets

    def as_attributes(
        self, definition: Op, node: Node, inputs: list[Tensor]
    ) -> tuple[list[Tensor], dict[str, Any]]:
        """The inputs and attributes of an op that takes functions, each with what it captures."""
        attrs: dict[str, Any] = {}
        keys = [key for key, value in node.attrs.items() if value.HasField("func")]
        if not keys:
            return inputs, attrs
        remaining, groups = iter(inputs), {}
        for arg in definition.schema.inputs:
            count = len(node.attr(arg.types_attr, ())) if arg.types_attr else 1
            groups[arg] = [tensor for _, tensor in zip(range(count), remaining, strict=False)]
        for key in keys:
            if key not in definition.schema.attrs:
                raise Unsupported("its Python function is not in the file")
            holder = next((arg for arg in groups if arg.name in captures_argument(key)), None)
            captured = groups[holder] if holder else []
            attrs[key] = body = self._graph(node.attrs[key].func, captured)
            if holder and holder.types_attr:
                groups[holder] = body.captured_values
                attrs[holder.types_attr] = [t.dtype.base_dtype for t in body.captured_values]
        return [tensor for group in groups.values() for tensor in group], attrs

    def _graph(self, called: Any, captured: list[Tensor]) -> Any:
        function, body = self._function(called), definitions.new_body()
        declared = function.signature.input_arg
        with body.as_default():
            for index, arg in enumerate(declared[: len(declared) - len(captured)]):
                stated = function.arg_attr[index].attr if index in function.arg_attr else {}
                shapes = Node("", "", attrs=stated).attr("_output_shapes", [None])
                body.arguments.append(basics.placeholder(arg.type, shapes[0], "argument"))
            inputs = [*body.arguments, *map(body.capture, captured)]
            body.results += self._results(called, inputs)
        return body
