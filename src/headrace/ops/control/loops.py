"""`while_loop`, and the ops at a loop's boundary."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from headrace.base import dtypes, nest
from headrace.base.shapes import TensorShape
from headrace.graph import (
    Dims,
    Op,
    Tensor,
    constant,
    convert_to_tensor,
    dims,
    get_default_graph,
    name_scope,
    regions,
)
from headrace.graph.regions import Loop, LoopVariable, Region
from headrace.graph.specs import TypeSpec, as_value, spec_of, with_parts
from headrace.ops import basics, math
from headrace.ops.common import same_shape
from headrace.ops.control.branching import inside
from headrace.ops.control.history import History

Enter = Op("Enter(data: T) -> output: T")
Exit = Op("Exit(data: T) -> output: T")
Exit.shape(same_shape)


def _boundary(definition: Op, loop: Loop, region: Region | None, tensor: Tensor) -> Tensor:
    graph = tensor.graph
    with graph.scopes.setting(name=loop.name, region=region):
        name = graph.unique_name(definition.name)
        attrs = {"T": tensor.dtype.base_dtype}
        return graph.add_op(definition, name, [tensor], attrs, loop).outputs[0]


def enter(loop: Loop, initial: Tensor, shape: Dims) -> LoopVariable:
    """A new variable of `loop`. The caller sets its `next`."""
    graph = get_default_graph()
    if initial.graph is not graph:
        initial = graph.capture(initial)
    current = _boundary(Enter, loop, loop.test, regions.reach(initial, loop.parent, loop.name))
    current.dims = shape
    loop.variables.append(LoopVariable(current.op))
    return loop.variables[-1]


def leave(loop: Loop, variable: LoopVariable) -> Tensor:
    """The variable's value once the loop has ended."""
    if variable.exit is None:
        variable.exit = _boundary(Exit, loop, loop.parent, variable.enter.outputs[0]).op
    return variable.exit.outputs[0]


def _as_when_built(loop: Loop) -> Any:
    """What is added to a finished loop must not wait for anything that comes after it."""
    scopes = get_default_graph().scopes
    return scopes.setting(region=loop.parent, control=(), colocation=())


def pass_count(loop: Loop) -> Tensor:
    with _as_when_built(loop):
        counter = enter(loop, constant(0, name="f_count"), ())
        with inside(loop.body):
            counter.next = math.add(counter.enter.outputs[0], 1)
        return leave(loop, counter)


def history(loop: Loop, tensor: Tensor) -> Tensor:
    """What `tensor` was on each pass."""
    with _as_when_built(loop):
        return _boundary(History, loop, loop.parent, regions.reach(tensor, loop.body, loop.name))


def while_loop(
    cond: Callable[..., Any],
    body: Callable[..., Any],
    loop_vars: Any,
    shape_invariants: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
    maximum_iterations: Any = None,
    return_same_structure: bool = False,
) -> Any:
    """Replace `loop_vars` with `body(*loop_vars)` for as long as `cond(*loop_vars)` holds.

    Each function is called once, now. A variable keeps its static shape unless `shape_invariants`
    gives it a looser shape or spec. `parallel_iterations` and `swap_memory` are only hints.
    """
    if not callable(cond) or not callable(body):
        raise TypeError(f"{'body' if callable(cond) else 'cond'} must be callable.")
    if parallel_iterations < 1:
        raise TypeError("parallel_iterations must be a positive integer.")
    if not isinstance(loop_vars, list | tuple):
        raise TypeError(f"loop_vars must be a list or tuple, such as [x], not {loop_vars!r}.")
    if not loop_vars:
        raise ValueError("No loop variables provided")
    with name_scope(name, "while", nest.flatten(loop_vars)):
        graph = get_default_graph()
        loop = Loop(graph.scopes.name, graph.scopes.region, back_prop)
        within_limit = None if maximum_iterations is None else _limit(loop, maximum_iterations)
        items = [as_value(item) for item in nest.flatten(loop_vars)]
        specs = _invariants(loop_vars, items, shape_invariants)
        variables = [enter(loop, *pair) for pair in _shaped_parts(specs, items)]
        current = [variable.enter.outputs[0] for variable in variables]

        def packed(structure: Any, likes: list[Any], tensors: list[Tensor]) -> Any:
            return nest.pack_sequence_as(structure, with_parts(specs, likes, tensors))

        with inside(loop.test):
            predicate = _predicate(cond(*packed(loop_vars, items, current)))
            if within_limit is not None:
                predicate = math.logical_and(within_limit, predicate)
            loop.predicate = basics.Snapshot(predicate, name="LoopCond")
        with inside(loop.body):
            arguments = packed(loop_vars, items, [basics.identity(value) for value in current])
            result = body(*arguments)
            if not isinstance(result, list | tuple):
                result = [result]
            results = _checked_results(loop_vars, result, specs)
            nexts = [tensor for tensor, _ in _shaped_parts(specs, results)]
            for variable, following in zip(variables, nexts, strict=True):
                _check_invariant(variable, following)
                variable.next = basics.Snapshot(following, name="NextIteration")
        final = packed(result, results, [leave(loop, variable) for variable in variables])
        is_single = len(variables) == 1 and not return_same_structure
        return final[0] if is_single else final


def _limit(loop: Loop, maximum_iterations: Any) -> Tensor:
    most = convert_to_tensor(maximum_iterations, name="maximum_iterations")
    if most.dims:
        raise ValueError(f"maximum_iterations must be a scalar, saw shape: {most.shape}")
    counter = enter(loop, constant(0, most.dtype, name="iteration_counter"), ())
    count = counter.enter.outputs[0]
    with inside(loop.body):
        counter.next = math.add(count, 1)
    leave(loop, counter)
    with inside(loop.test):
        return math.less(count, most)


def _predicate(value: Any) -> Tensor:
    predicate = convert_to_tensor(value)
    if predicate.dtype.base_dtype is not dtypes.bool:
        raise TypeError(f"The loop's cond must return a bool tensor, not {predicate.dtype.name}.")
    dims.with_rank(predicate.dims, 0, "The shape that the loop's cond returns")
    return predicate


def _shaped_parts(specs: list[TypeSpec], items: list[Any]) -> list[tuple[Tensor, Dims]]:
    """Each tensor of the loop's variables, with the static shape that it must keep."""
    return [
        (tensor, part.shape.as_tuple())
        for spec, item in zip(specs, items, strict=True)
        for tensor, part in zip(spec._parts(item), spec._part_specs(), strict=True)
    ]


def _invariants(loop_vars: Any, items: list[Any], given: Any) -> list[TypeSpec]:
    if given is None:
        return [spec_of(item)._invariant(None) for item in items]
    shapes = nest.flatten(given)
    if not all(isinstance(shape, TensorShape | TypeSpec) for shape in shapes):
        raise ValueError("`shapes` must be a (possibly nested) list of tf.TensorShape objects.")
    nest.assert_same_structure(list(loop_vars), list(given), check_types=False)
    specs = [
        shape if isinstance(shape, TypeSpec) else spec_of(item)._invariant(shape)
        for item, shape in zip(items, shapes, strict=True)
    ]
    _check_kinds(specs, items, "it starts as")
    for tensor, invariant in _shaped_parts(specs, items):
        if not _conforms(tensor.dims, invariant):
            raise ValueError(
                f"The shape invariant specified for {tensor.name} is not compatible with the "
                f"initial shape of the loop variable: {dims.show(tensor.dims)} is not a case of "
                f"{dims.show(invariant)}."
            )
    return specs


def _conforms(shape: Dims, invariant: Dims) -> bool:
    return invariant is None or dims.common(shape, invariant) == invariant


def _checked_results(loop_vars: Any, result: Any, specs: list[TypeSpec]) -> list[Any]:
    try:
        nest.assert_same_structure(list(loop_vars), list(result), check_types=False)
    except ValueError as error:
        raise ValueError(
            f"{error}\nThe loop's body must return one value for each loop variable, nested alike."
        ) from None
    results = [as_value(item) for item in nest.flatten(result)]
    _check_kinds(specs, results, "the body returns")
    return results


def _check_kinds(specs: list[TypeSpec], items: list[Any], source: str) -> None:
    """What a spec says beyond its parts, such as the shapes of a dataset's elements, must hold."""
    for spec, found in zip(specs, map(spec_of, items), strict=True):
        if type(found) is not type(spec) or len(found._part_specs()) != len(spec._part_specs()):
            kind, other = spec.value_type.__name__, found.value_type.__name__
            raise TypeError(f"A loop variable is a {kind}, but {source} a {other}.")
        if spec._or(found) != spec:
            raise ValueError(
                f"A loop variable is a {spec}, but {source} a {found}. Give it a spec that covers "
                "both in `shape_invariants`."
            )


def _check_invariant(variable: LoopVariable, following: Tensor) -> None:
    current, name = variable.enter.outputs[0], variable.enter.inputs[0].name
    if following.dtype.base_dtype is not current.dtype:
        raise ValueError(
            f"Input tensor '{name}' enters the loop as {current.dtype.name}, but the body returns "
            f"{following.dtype.name} for it. Convert one with tf.cast."
        )
    if not _conforms(following.dims, current.dims):
        raise ValueError(
            f"Input tensor '{name}' enters the loop with shape {current.shape}, but has shape "
            f"{following.shape} after one iteration. If it does change, pass `shape_invariants` "
            "with None for the sizes that vary; otherwise call set_shape on the body's result."
        )
