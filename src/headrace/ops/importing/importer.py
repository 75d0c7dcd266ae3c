"""`Importer`: adds the nodes of a `GraphDef` to a graph."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from headrace.base import dtypes
from headrace.base.device_spec import DeviceSpec
from headrace.graph import Dims, Graph, Operation, Tensor, constant, dims, get_default_graph
from headrace.graph.versions import GRAPH_DEF_VERSION
from headrace.ops import basics, state
from headrace.ops.importing import cells, definitions, lists, plain, retired, variants  # noqa: F401
from headrace.ops.importing.converters import CONVERTERS, convert
from headrace.ops.importing.definitions import Unsupported
from headrace.ops.importing.layout import Layout
from headrace.ops.importing.library import CONDITIONALS, Body, Library
from headrace.ops.importing.nodes import Node, Port, by_name
from headrace.ops.importing.structure import Structure

#: The type of a node that stands for a tensor or op which is in the graph already.
_GIVEN = "given"


class _Built(NamedTuple):
    """What became of a node."""

    outputs: Sequence[Tensor]
    op: Operation | None = None
    #: Where the node has no op of its own, what its users must wait for instead.
    waits: tuple[Operation, ...] = ()


class Importer:
    """Imports one graph, whole or in pieces: a piece may use the nodes of earlier ones.

    A node becomes an op whose name is `prefix` and its own, numbered if that is taken. The nodes
    that only route values, such as a Switch, become none; `element` finds what stands for any.
    `input_map` replaces tensors (`"x:0"`) and control inputs (`"^x"`) wherever they are used.
    """

    def __init__(
        self,
        graph: Graph,
        prefix: str = "",
        input_map: Mapping[str, Any] | None = None,
        clear_devices: bool = False,
    ) -> None:
        self.graph, self.prefix, self._clear_devices = graph, prefix, clear_devices
        self._layout = Layout()
        self._structure = Structure(graph, self._layout, prefix, self._tensor)
        self._library = Library(self._inline)
        self._op_defs: dict[str, Any] = {}
        self._producer = GRAPH_DEF_VERSION
        self._built: dict[str, _Built] = {}
        self._names: dict[str, str] = {}
        self._output_counts: dict[str, int] = {}
        self._flows: set[str] = set()
        self._merges: dict[str, Node] = {}
        self._replaced: dict[Port | str, str] = {}
        for key, element in (input_map or {}).items():
            self._replace(key[1:] if key.startswith("^") else Port.parse(key), element)

    def add(self, graph_def: Any, op_defs: Iterable[Any] = ()) -> None:
        """Add the nodes and functions. `op_defs` tell the types of ops that Headrace lacks."""
        _check_version(graph_def.versions)
        if graph_def.HasField("versions") or not self._names:
            self._producer = graph_def.versions.producer or graph_def.version
        self._op_defs.update((op_def.name, op_def) for op_def in op_defs)
        with _blaming("The GraphDef"):
            self._library.add(graph_def.library)
            self._add_nodes(map(Node.parse, graph_def.node))

    def element(self, name: str) -> Tensor | Operation:
        """The tensor (`"x:0"`) or op (`"x"`) that stands for one of the imported graph."""
        port = Port.parse(name)
        if port.node != name and port in self._replaced:
            return self._built[self._replaced[port]].outputs[0]
        built = self._built.get(port.node)
        if built is None or (port.node != name and port.output >= len(built.outputs)):
            raise KeyError(name)
        if built.op is not None:
            return built.op if port.node == name else built.outputs[port.output]
        node, users = self._layout.nodes[port.node], f"{name} user"
        if users not in self._built:  # only an op of its own is in the right branch
            ports = [] if port.node == name else [port]
            self._names[users] = self.graph.claim_names([self.prefix + port.node])[0]
            user = Node(users, "Identity" if ports else "NoOp", ports, [] if ports else [node.name])
            self._add_nodes([user])
        built = self._built[users]
        return built.outputs[0] if built.outputs else built.op  # type: ignore[return-value]

    def _replace(self, key: Port | str, element: Any) -> None:
        name = self._replaced[key] = f"{_GIVEN} {len(self._replaced)}"
        self._give(name, element)

    def _give(self, name: str, element: Any) -> None:
        self._layout.add({name: Node(name, _GIVEN)})
        if isinstance(element, Operation):
            self._built[name] = _Built((), element)
        else:
            tensor = element if element.graph is self.graph else self.graph.capture(element)
            self._built[name] = _Built([tensor], tensor.op)

    def _inline(self, body: Body, inputs: Sequence[Tensor]) -> tuple[list[Tensor], list[Operation]]:
        graph = get_default_graph()
        scope = graph.scopes.name
        inner = Importer(graph, scope and f"{scope}/", clear_devices=self._clear_devices)
        inner._library, inner._op_defs = self._library, self._op_defs
        for name, tensor in zip(body.arguments, inputs, strict=True):
            inner._give(name, tensor)
        inner._count_outputs(body.results)
        inner._add_nodes(body.nodes)
        results: list[Any] = [inner.element(f"{node}:{output}") for node, output in body.results]
        return results, [op for name in body.targets for op in inner._done(name)]

    # A batch of nodes

    def _add_nodes(self, parsed: Iterable[Node]) -> None:
        upgraded = (new for node in parsed for new in retired.upgrade(node, self._producer))
        nodes = by_name(upgraded, self._built)
        for node in nodes.values():
            self._count_outputs(node.inputs)
            if self._replaced:
                node.controls = [self._replaced.get(name, name) for name in node.controls]
                node.inputs = [
                    Port(self._replaced[p]) if p in self._replaced else p for p in node.inputs
                ]
        ordered = self._layout.add(nodes)
        self._flows = lists.carrying_flows(self._layout.nodes)
        merges = [node for node in ordered if self._layout.is_loop_merge(node)]
        self._merges.update((port.node, merge) for merge in merges for port in merge.inputs)
        named = [n.name for n in ordered if n.name not in self._names and not self._only_routes(n)]
        claimed = self.graph.claim_names([self.prefix + name for name in named])
        self._names.update(zip(named, claimed, strict=True))
        with self.graph.as_default():
            for node in ordered:
                with _blaming(f"Node '{node.name}' ({node.op})"):
                    self._built[node.name] = self._build(node)
            for merge in merges:
                following = next(p for p in merge.inputs if self._node(p).op == "NextIteration")
                current = self._built[merge.name].outputs[0]
                self._structure.close(merge, current, self._tensor(following))
                self._pass_on_waits(merge, current)

    def _pass_on_waits(self, merge: Node, current: Tensor) -> None:
        if waits := [op for name in merge.controls for op in self._done(name)]:
            current.op._add_control_inputs(waits)

    def _count_outputs(self, ports: Iterable[Port]) -> None:
        for name, output in ports:
            self._output_counts[name] = max(output + 1, self._output_counts.get(name, 0))

    def _node(self, port: Port) -> Node:
        return self._layout.nodes[port.node]

    def _tensor(self, port: Port) -> Tensor:
        outputs = self._built[port.node].outputs
        if port.output >= len(outputs):
            raise ValueError(
                f"Connecting to invalid output {port.output} of source node {port.node}, which "
                f"has {len(outputs)} outputs."
            )
        tensor = outputs[port.output]
        if self._node(port).op in CONDITIONALS and tensor.op.type == "IdentityN":
            # That op only bears the node's name. Past it, a branch runs just what is asked of it.
            tensor = tensor.op.inputs[tensor.value_index]
            tensor.set_shape(outputs[port.output].shape)
        return tensor

    def _done(self, name: str) -> tuple[Operation, ...]:
        """What to wait for, in order to run after the node."""
        built = self._built.get(name)
        if built is None or self._layout.nodes[name].op.startswith("StackP"):
            return ()  # a history needs no ordering, and is kept only if it is read
        return (built.op,) if built.op else (*built.waits, *(t.op for t in built.outputs[:1]))

    def _only_routes(self, node: Node) -> bool:
        if node.op == "Enter":
            return node.name not in self._merges
        return node.op in ("Switch", "StackV2", "StackPushV2") or self._layout.is_loop_merge(node)

    # One node

    def _build(self, node: Node) -> _Built:
        ports = [port for port in node.inputs if port.node in self._built]  # not a back edge
        if node.op == "Merge" and self._layout.is_loop_merge(node):
            return _Built([self._tensor(ports[0])])
        inputs = [self._tensor(port) for port in ports]
        waits = [op for name in node.controls for op in self._done(name)]
        waits += [op for port in ports for op in self._built[port.node].waits]
        if node.op == "Switch":  # its predicate may be a copy that waits for something
            predicate = inputs[1].op
            waits += (
                [predicate] if predicate.type == "Identity" and predicate.control_inputs else []
            )
            return _Built([inputs[0]] * 2, waits=tuple(dict.fromkeys(waits)))
        if node.op == "StackV2":
            return _Built(inputs or [constant(-1, name="stack")])
        if self._only_routes(node):
            return _Built(inputs[-1:], waits=tuple(dict.fromkeys(waits)))
        name = self._names[node.name]
        with self._scopes(node, name, waits):
            try:
                made = self._convert(node, name, inputs)
            except Unsupported as refusal:
                made = self._stand_in(node, name, inputs, str(refusal))
        if isinstance(made, Operation):
            built = _Built(made.outputs, made)
        else:
            outputs = [made] if isinstance(made, Tensor) else list(made)
            built = _Built(outputs, None if node.op == "StackPopV2" else outputs[0].op)
        if built.op and node.op != "Enter":
            _declare_shapes(node, built.outputs)
        return built

    @contextlib.contextmanager
    def _scopes(self, node: Node, name: str, waits: list[Operation]) -> Iterator[None]:
        scopes, region = self.graph.scopes, self._structure.region(node.name)
        devices, attrs = scopes.devices, scopes.attrs
        if node.device and not self._clear_devices:
            devices = (*devices, DeviceSpec.from_string(node.device).to_string())
        groups = [self._names.get(g.removeprefix("loc:@")) for g in node.attr("_class", ())]
        if any(groups):
            attrs = {**attrs, "_class": [f"loc:@{group}" for group in groups if group]}
        with (
            scopes.setting(name=name, region=region, devices=devices, attrs=attrs),
            self.graph.control_dependencies(waits),
        ):
            yield

    def _convert(self, node: Node, name: str, inputs: list[Tensor]) -> Any:
        structure, op_type = self._structure, node.op
        if op_type in ("Merge", "NextIteration") and (dtype := self._routed_type(node, inputs)):
            inputs = [plain.typed(node, index, t, dtype) for index, t in enumerate(inputs)]
        match op_type:
            case "Merge":
                return structure.merge(
                    node, name, inputs, self._output_counts.get(node.name, 0) > 1
                )
            case "Enter":
                declared = plain.declared_shapes(self._merges[node.name])
                rank = None if inputs[0].dims is None else len(inputs[0].dims)
                shape = declared[0] if declared else dims.unknown(rank)
                return structure.enter(
                    node, name, inputs[0], self._routed_type(node, inputs), shape
                )
            case "LoopCond":
                return structure.test(node, name, plain.typed(node, 0, inputs[0], dtypes.bool))
            case "NextIteration":
                return basics.Snapshot(inputs[0], name=f"{name}/")
            case "Exit":
                return structure.leave(node, name, inputs[0])
            case "History":
                return structure.history(node, name, inputs[0])
            case "ZerosLike" if node.attr("T") is dtypes.variant:
                return variants.VariantZeros(*inputs, name=f"{name}/")
            case "AddN" if node.attr("T") is dtypes.variant:
                total = functools.reduce(variants.VariantSum, inputs)
                return basics.Identity(total, name=f"{name}/")
            case "TensorListSetItem" if node.name.endswith("_grad/TensorListSetItem"):
                return variants.ListReplace(*inputs, name=f"{name}/")
            case "StackPopV2":
                return structure.pop(node)
            case "Identity" | "NoOp" if " " in node.name:
                return definitions.find(op_type)(*inputs, name=f"{name}/")  # type: ignore[misc]
        if op_type in lists.SUMS and self._routed_type(node, inputs) is dtypes.variant:
            return lists.total(f"{name}/", inputs)
        if self._library.handles(node):
            return self._library.convert(node, f"{name}/", inputs)
        if op_type in CONVERTERS:
            return convert(node, f"{name}/", inputs)
        if (definition := definitions.find(op_type)) is None:
            raise Unsupported("")
        inputs, attrs = self._library.as_attributes(definition, node, inputs)
        if op_type == "VarHandleOp" and node.attr("shared_name") == node.name:
            attrs["shared_name"] = name  # or two copies of a model would share their weights
        op = plain.add(definition, node, name, inputs, attrs)
        if op_type == "HistoryAt":
            structure.link_backward(op)
        elif op_type in ("Assign", "AssignVariableOp") and op.attrs.get("validate_shape", True):
            _expect_shape(op.inputs[1], state.variable_dims(op.inputs[0]))
        return op

    def _routed_type(self, node: Node, inputs: Sequence[Tensor]) -> Any:
        """The node's T, unless it is a float that stands for a list."""
        is_flow = node.op == "Enter" and self._merges[node.name].name in self._flows
        is_list = is_flow or any(tensor.dtype is dtypes.variant for tensor in inputs)
        return dtypes.variant if is_list else node.attr("T")

    def _stand_in(self, node: Node, name: str, inputs: list[Tensor], reason: str) -> Operation:
        known, op_def = definitions.find(node.op), self._op_defs.get(node.op)
        types = plain.output_types(node, known, op_def, self._output_counts.get(node.name, 0))
        return plain.add_stand_in(node, name, inputs, reason, types)


@contextlib.contextmanager
def _blaming(subject: str) -> Iterator[None]:
    """Converters take the form of a node on trust, since any attribute may hold anything."""
    try:
        yield
    except (
        ArithmeticError,
        AssertionError,
        AttributeError,
        LookupError,
        MemoryError,
        RecursionError,
        StopIteration,
        TypeError,
    ) as error:
        raise ValueError(
            f"{subject} is malformed: an input or an attribute is missing, or is of the wrong kind "
            f"({type(error).__name__}: {error}). Export the graph again."
        ) from error


def _expect_shape(value: Tensor, shape: Dims) -> None:
    """A restore that knows the shapes of its variables checks them all before any changes."""
    while value.op.type == "Identity":
        value = value.op.inputs[0]
    if value.op.type == "RestoreV2":
        value.set_shape(shape)


def _declare_shapes(node: Node, outputs: Sequence[Tensor]) -> None:
    for tensor, shape in zip(outputs, plain.declared_shapes(node), strict=False):
        if tensor.dtype is not dtypes.variant:
            with contextlib.suppress(ValueError):  # what was inferred here is the surer
                tensor.set_shape(shape)


def _check_version(versions: Any) -> None:
    if versions.min_consumer > GRAPH_DEF_VERSION or GRAPH_DEF_VERSION in versions.bad_consumers:
        raise ValueError(
            f"GraphDef min consumer version {versions.min_consumer} above current version "
            f"{GRAPH_DEF_VERSION}, or that version is refused: the graph needs a later release of "
            "TensorFlow than 1.15."
        )
