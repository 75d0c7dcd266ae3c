"""`cond` and `case`."""

from __future__ import annotations

import contextlib
import functools
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from headrace.base import dtypes, nest
from headrace.graph import (
    Op,
    Operation,
    Tensor,
    constant,
    constant_value,
    convert_to_tensor,
    dims,
    get_default_graph,
    is_tensor,
    name_scope,
    regions,
)
from headrace.graph.regions import Cond, Region
from headrace.graph.specs import as_value, has_spec, spec_of
from headrace.ops import array, basics, debugging, math

Merge = Op("Merge(inputs: N * T) -> output: T")
Merge.shape(lambda inputs: dims.common(inputs[0].dims, inputs[1].dims))

Branch = Callable[[], Any]
_LONGEST_CHAIN = 16


def inside(region: Region | None) -> contextlib.AbstractContextManager[None]:
    """New ops go into `region`."""
    return get_default_graph().scopes.setting(region=region)


def open_cond(predicate: Tensor) -> Cond:
    graph = get_default_graph()
    region = graph.scopes.region
    if predicate.graph is not graph:
        predicate = graph.capture(predicate)
    return Cond(graph.scopes.name, region, regions.reach(predicate, region, graph.scopes.name))


def merge(construct: Cond, if_false: Any, if_true: Any) -> Any:
    """The result of whichever branch is taken."""
    if has_spec(if_false) or has_spec(if_true):
        return _merge_composites(construct, if_false, if_true)
    if if_false.dtype.base_dtype is not if_true.dtype.base_dtype:
        raise ValueError(
            "Outputs of true_fn and false_fn must have the same type: "
            f"{if_true.dtype.name}, {if_false.dtype.name}"
        )
    graph, inputs = get_default_graph(), []
    for region, tensor in zip(construct.branches, (if_false, if_true), strict=True):
        with inside(region):
            inputs.append(tensor if tensor.op.region is region else basics.identity(tensor))
    attrs = {"N": 2, "T": if_true.dtype.base_dtype}
    op = graph.add_op(Merge, graph.unique_name("Merge"), inputs, attrs, construct)
    construct.merges.append(op)
    return op.outputs[0]


def _merge_composites(construct: Cond, *pair: Any) -> Any:
    other, spec = map(spec_of, pair)
    if type(other) is not type(spec):
        try:
            dense = _in_branches(construct, convert_to_tensor, pair)
        except TypeError:
            raise ValueError(
                f"One branch of the cond returns a {spec.value_type.__name__} where the other "
                f"returns a {other.value_type.__name__}."
            ) from None
        return merge(construct, *dense)
    merged = []
    for index, both in enumerate(zip(other._parts(pair[0]), spec._parts(pair[1]), strict=False)):
        if index in spec._index_parts and both[0].dtype is not both[1].dtype:
            both = _in_branches(construct, lambda part: math.cast(part, dtypes.int64), both)
        merged.append(merge(construct, *both))
    return spec._or(other)._rebuilt(pair[1], merged)


def _in_branches(construct: Cond, function: Callable[[Any], Any], pair: Any) -> Any:
    results = []
    for region, value in zip(construct.branches, pair, strict=True):
        with inside(region):
            results.append(function(value))
    return results


def _build_branch(construct: Cond, taken: bool, function: Branch) -> tuple[Any, list[Any]]:
    """What the function returns, and its leaves as values that can be merged."""

    def flowing(item: Any) -> Any:
        if isinstance(item, Operation):
            return basics.with_dependencies([item], constant(taken))
        return None if item is None else as_value(item)

    with inside(construct.branches[taken]):
        result = function()
        if result is None:
            raise ValueError(f"{'true' if taken else 'false'}_fn must have a return value.")
        return result, [flowing(item) for item in nest.flatten(result)]


def cond(
    pred: Any,
    true_fn: Branch | None = None,
    false_fn: Branch | None = None,
    strict: bool = False,
    name: str | None = None,
    fn1: Branch | None = None,
    fn2: Branch | None = None,
) -> Any:
    """The result of `true_fn()` if `pred` holds, else of `false_fn()`.

    Both are called now. Only the ops that the taken one makes are run.
    """
    if (fn1 and true_fn) or (fn2 and false_fn):
        raise TypeError("cond(): give true_fn and false_fn, or fn1 and fn2, but not both.")
    true_fn, false_fn = true_fn or fn1, false_fn or fn2
    if not callable(true_fn) or not callable(false_fn):
        raise TypeError("true_fn and false_fn must be callable: wrap a tensor as `lambda: tensor`.")
    if isinstance(pred, bool):
        raise TypeError("pred must not be a Python bool: use `if`, or tf.constant(pred).")
    with name_scope(name, "cond", [pred]):
        if not is_tensor(pred):
            pred = constant(np.asarray(pred, bool))
        if pred.dtype.base_dtype is not dtypes.bool:
            raise TypeError(f"pred must be a bool tensor, not {pred.dtype.name}.")
        predicate = convert_to_tensor(pred)
        dims.with_rank(predicate.dims, 0, "The shape of pred")
        # A snapshot: were the predicate a variable, the gradient could see a later value.
        construct = open_cond(basics.Snapshot(predicate, name="pred_id"))
        result, if_true = _build_branch(construct, True, true_fn)
        other, if_false = _build_branch(construct, False, false_fn)
        if not strict:
            result, other = _unwrapped(result), _unwrapped(other)
        try:
            nest.assert_same_structure(result, other)
        except (TypeError, ValueError) as error:
            raise type(error)(
                f"Incompatible return values of true_fn and false_fn: {error}"
            ) from None
        merged = []
        for false, true in zip(if_false, if_true, strict=True):
            if (false is None) != (true is None):
                raise ValueError("One branch of the cond returns None where the other does not.")
            merged.append(None if true is None else merge(construct, false, true))
        return nest.pack_sequence_as(result, merged)


def _unwrapped(result: Any) -> Any:
    return result[0] if isinstance(result, list | tuple) and len(result) == 1 else result


def smart_constant_value(pred: Any) -> bool | None:
    """The predicate's value, if that is known now."""
    if is_tensor(pred):
        value = constant_value(pred)
        return None if value is None else bool(value)
    if pred not in (0, 1):
        raise TypeError(f"`pred` must be a Tensor, or a Python bool, or 1 or 0. Found: {pred!r}")
    return bool(pred)


def smart_cond(
    pred: Any,
    true_fn: Branch | None = None,
    false_fn: Branch | None = None,
    name: str | None = None,
) -> Any:
    """`cond`, except that only one branch is built when the predicate is already known."""
    if not callable(true_fn) or not callable(false_fn):
        raise TypeError("`true_fn` and `false_fn` must be callable.")
    known = smart_constant_value(pred)
    if known is None:
        return cond(pred, true_fn, false_fn, name=name)
    return true_fn() if known else false_fn()


def _pairs(pred_fn_pairs: Any) -> Iterator[tuple[Tensor, Branch]]:
    if isinstance(pred_fn_pairs, dict):
        items = list(pred_fn_pairs.items())
        is_ordered = isinstance(pred_fn_pairs, OrderedDict)
        pred_fn_pairs = items if is_ordered else sorted(items, key=lambda item: item[0].name)
    if not isinstance(pred_fn_pairs, list | tuple):
        raise TypeError("pred_fn_pairs must be a list, tuple, or dict")
    for pair in pred_fn_pairs:
        if not isinstance(pair, list | tuple) or len(pair) != 2:
            raise TypeError("Each entry in pred_fn_pairs must be a 2-tuple")
        if getattr(pair[0], "dtype", None) != dtypes.bool or not callable(pair[1]):
            raise TypeError(f"Each pair must be a bool tensor and a function, not {pair!r}")
        yield pair[0], pair[1]


def case(
    pred_fn_pairs: Any,
    default: Branch | None = None,
    exclusive: bool = False,
    strict: bool = False,
    name: str = "case",
) -> Any:
    """The result of the first function whose predicate holds, else of `default`."""
    pairs = list(_pairs(pred_fn_pairs))
    if default is not None and not callable(default):
        raise TypeError("default must be callable.")
    if not pairs and default is None:
        raise ValueError("case needs at least one pair, or a default.")
    predicates = [predicate for predicate, _ in pairs]
    with name_scope(name, "case", predicates):
        checks = []
        if (exclusive or default is None) and pairs:
            held = array.stack(predicates, name="preds_c")
            count = math.reduce_sum(math.cast(held, dtypes.int32), name="num_true_conds")
            if exclusive:
                message = "Input error: exclusive=True: more than 1 conditions evaluated as True:"
                checks.append(debugging.Assert(count <= 1, [message, held], len(pairs)))
            if default is None:
                message = "Input error: None of conditions evaluated as True:"
                checks.append(debugging.Assert(count > 0, [message, held], len(pairs)))
        last = default or pairs.pop()[1]
        chain = _first_that_holds(pairs, last, strict)
        with get_default_graph().control_dependencies(checks):
            return chain() if pairs else cond(constant(True), chain, chain, strict)


def _first_that_holds(pairs: list[Any], otherwise: Branch, strict: bool) -> Branch:
    """A chain of conds or, where that would nest too deep, a tree of them."""
    if len(pairs) > _LONGEST_CHAIN:
        early, late = pairs[: len(pairs) // 2], pairs[len(pairs) // 2 :]
        is_early = functools.reduce(math.logical_or, [predicate for predicate, _ in early])
        pairs = [(is_early, _first_that_holds(early[:-1], early[-1][1], strict))]
        otherwise = _first_that_holds(late, otherwise, strict)
    for predicate, function in reversed(pairs):
        otherwise = functools.partial(cond, predicate, function, otherwise, strict)
    return otherwise


def switch_case(
    branch_index: Any,
    branch_fns: Sequence[Any] | dict[int, Branch],
    default: Branch | None = None,
    name: str = "switch_case",
) -> Any:
    """The result of the numbered function; out of range, of `default` or else the last one."""
    if not isinstance(branch_index, Tensor) or not branch_index.dtype.is_integer:
        raise TypeError(f"branch_index must be an integer Tensor, not {branch_index!r}")
    if not isinstance(branch_fns, dict):
        numbered = [
            pair if isinstance(pair, tuple) else (i, pair) for i, pair in enumerate(branch_fns)
        ]
    else:
        numbered = list(branch_fns.items())
    numbered.sort(key=lambda pair: pair[0])
    if not numbered or [number for number, _ in numbered] != list(range(len(numbered))):
        raise ValueError("branch indices must form a contiguous range of [0, n), with n at least 1")
    with name_scope(name, "switch_case", [branch_index]):
        fallback = default or numbered.pop()[1]
        pairs = [(math.equal(branch_index, number), function) for number, function in numbered]
        return case(pairs, fallback, strict=True)
