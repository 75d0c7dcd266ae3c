"""Traces If and While as XLA's own conditionals and loops."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax, tree

from headrace.base import errors
from headrace.graph.regions import COMPILE_ATTR
from headrace.native.lazy.sizes import example
from headrace.ops.control.history import HistoryAt, SteadyHistory, TracedHistory
from headrace.ops.control.list_values import TracedList
from headrace.ops.control.replicas import AXIS, CrossReplicaSum
from headrace.runtime.planning import trip_counts
from headrace.runtime.planning.ir import Block, Call, If, Node, Untraceable, While, truth, walk
from headrace.runtime.xla import fences, stopping
from headrace.runtime.xla.namespace import Status, is_concrete

if TYPE_CHECKING:
    from headrace.runtime.xla.tracer import Tracer

for _kind in (TracedList, TracedHistory, SteadyHistory):
    jax.tree_util.register_dataclass(_kind)

#: A longer loop runs in bursts, so that a timeout or Ctrl-C can stop it.
_MOST_PASSES = 10_000
_WORTH_UNROLLING = 8
_LEAST_PASS = 1e-8  # seconds


class _Staged:
    """A function traced once, to be replayed inside a cond or a loop.

    `result` is what it returned, with a shape and dtype in place of each array that it computed.
    Arrays that it only passed on, known or from outside, stay as they are.
    """

    def __init__(
        self, tracer: Tracer, node: Node, function: Callable[..., Any], *args: Any
    ) -> None:
        xp, self._zero, self._platform = tracer.xp, tracer.zero, tracer.xp.platform
        outer = [tracer.get(value) for value in node.inputs], list(xp.variables.values())
        outside = {id(leaf) for leaf in tree.leaves((outer, xp.status))}
        before = xp.status, xp.variables, xp.nested

        def computed(*args: Any) -> list[Any]:
            leaves, structure = tree.flatten(function(*args))
            is_new = [not xp.is_settled(leaf) and id(leaf) not in outside for leaf in leaves]
            pairs = list(zip(leaves, is_new, strict=True))
            self.result = tree.unflatten(
                structure, [_abstract(x) if new else x for x, new in pairs]
            )
            return [leaf for leaf, new in pairs if new]

        xp.variables, xp.nested = dict(xp.variables), True
        earlier_seconds, tracer.seconds = tracer.seconds, 0.0
        try:
            self._jaxpr = jax.make_jaxpr(computed)(*tree.map(_abstract, args))
        except errors.InternalError:
            raise
        except errors.OpError as error:  # no fault unless that branch or pass is really run
            raise Untraceable(f"may fail: {error.message}", is_benign=True) from None
        finally:
            xp.status, xp.variables, xp.nested = before
            self.seconds, tracer.seconds = tracer.seconds, earlier_seconds

    def __call__(self, *args: Any) -> Any:
        made = iter(fences.evaluate(self._jaxpr, tree.leaves(args), self._zero, self._platform))
        return tree.map(lambda leaf: next(made) if _is_abstract(leaf) else leaf, self.result)


def _abstract(leaf: Any) -> Any:
    return jax.ShapeDtypeStruct(np.shape(leaf), leaf.dtype)


def _is_abstract(leaf: Any) -> bool:
    return isinstance(leaf, jax.ShapeDtypeStruct)


def _zeros(like: Any) -> Any:
    return tree.map(lambda x: jnp.zeros(x.shape, x.dtype) if _is_abstract(x) else x, like)


def _layout(value: Any) -> Any:
    return tree.structure(value), [np.shape(leaf) for leaf in tree.leaves(value)]


def _settled(tracer: Tracer, value: Any, like: Any = None) -> Any:
    """A list in the form in which it crosses a boundary, with room for what `like` holds."""
    return value.settled(tracer.xp, like) if isinstance(value, TracedList) else value


def _results(tracer: Tracer, block: Block) -> list[Any]:
    tracer.run(block.nodes)
    return [_settled(tracer, tracer.get(value)) for value in block.results]


def _effects(tracer: Tracer, node: Node) -> tuple[list[Any], Status]:
    xp = tracer.xp
    return [xp.variables.get(cell) for cell in node.written], xp.status.padded()


def _apply_effects(tracer: Tracer, node: Node, effects: tuple[list[Any], Status]) -> None:
    written, tracer.xp.status = effects
    pairs = zip(node.written, written, strict=True)
    tracer.xp.variables.update((cell, value) for cell, value in pairs if value is not None)


def trace_if(tracer: Tracer, node: If) -> Sequence[Any]:
    predicate = tracer.get(node.predicate)
    if predicate is None:
        return [None] * len(node.outputs)
    predicate = node.condition(predicate)
    if is_concrete(predicate) or predicate.size != 1:
        taken = truth(predicate, node)
        tracer.run(node.branches[taken].nodes)
        given = {value: tracer.get(value) for value in node.exports[taken]}
        given.update(zip(node.merged, map(tracer.get, node.branches[taken].results), strict=True))
        return [given.get(value) for value in node.outputs]
    if node.leaks:
        raise Untraceable("has a tensor that is used outside its branch")

    def stage(index: int) -> _Staged:
        def branch() -> Any:
            merged = _results(tracer, node.branches[index])
            exports = [_settled(tracer, tracer.get(value)) for value in node.exports[index]]
            return merged, _effects(tracer, node), exports

        return _Staged(tracer, node, branch)

    check_count = len(tracer.xp.checks)
    staged = stage(0), stage(1)
    tracer.seconds += max(branch.seconds for branch in staged)
    has_checks = len(tracer.xp.checks) > check_count
    exported = [branch.result[2] for branch in staged]
    layouts = []

    def replay(index: int) -> Callable[[], Any]:
        def branch() -> Any:
            merged, (written, status), own = staged[index]()
            merged = [
                _settled(tracer, _zeros(other) if value is None else value, other)
                for value, other in zip(merged, staged[1 - index].result[0], strict=True)
            ]
            merged = tracer.xp.computed(merged)
            layouts.append(_layout(merged))
            if layouts[0] != layouts[-1]:
                raise Untraceable("has branches whose results differ in shape")
            exports = [own if side == index else _zeros(exported[side]) for side in (0, 1)]
            pairs = zip(tree.leaves(exports), tree.leaves(exported), strict=True)
            computed = [leaf for leaf, template in pairs if _is_abstract(template)]
            return merged, written, status if has_checks else None, computed

        return branch

    merged, written, status, computed = lax.cond(predicate.reshape(()), replay(1), replay(0))
    _apply_effects(tracer, node, (written, status or tracer.xp.status))
    made = iter(computed)
    exports = tree.map(lambda leaf: next(made) if _is_abstract(leaf) else leaf, exported)
    return [*merged, *exports[0], *exports[1]]


def trace_while(tracer: Tracer, node: While) -> Sequence[Any]:
    initial = [_settled(tracer, tracer.get(value)) for value in node.initial]
    if any(value is None for value in initial):
        return [None] * len(node.outputs)
    loop = _Loop(tracer, node, initial)
    most, exact = loop.passes()
    if most == 0:
        if loop.test_is_plain and not node.histories:
            return initial
        raise Untraceable("never runs its body", is_benign=True)
    may_be_endless = most is None or (most > _MOST_PASSES and not loop.holds_lists)
    runs_whole = node.finite or node.fuel or (node.limits and COMPILE_ATTR in node.op.attrs)
    if may_be_endless and tracer.interruptible and not runs_whole:
        raise Untraceable("may never end", is_benign=True)
    if most is None and node.histories:
        raise Untraceable("is differentiated, and has no known bound: give maximum_iterations")
    variables = [tracer.xp.variables.get(cell) for cell in node.cells]
    invariants = tree.leaves(([tracer.get(value) for value in node.inputs], variables))
    has_use = any(inner.op.attrs.get("transpose_b") for inner in walk(node.body.nodes))
    with tracer.xp.transposing_once(invariants if has_use else ()):
        return loop.trace(most, exact)


class _Loop:
    """A loop's test and body as functions of its state: the loop variables, and the effects."""

    def __init__(self, tracer: Tracer, node: While, initial: list[Any]) -> None:
        self.tracer, self.node, self.initial = tracer, node, initial
        self.holds_lists = bool(node.histories) or any(isinstance(v, TracedList) for v in initial)
        self._check_count = len(tracer.xp.checks)
        self._stage_test()

    def _state(self) -> Any:
        return self.tracer.xp.computed(self.initial), _effects(self.tracer, self.node)

    def _enter(self, state: Any) -> None:
        self.tracer.values.update(zip(self.node.current, state[0], strict=True))
        _apply_effects(self.tracer, self.node, state[1])

    def _stage_test(self) -> None:
        tracer, node = self.tracer, self.node

        def test(state: Any) -> Any:
            self._enter(state)
            predicate, *shared = _results(tracer, node.test)
            if predicate is None or predicate.size != 1:
                raise Untraceable("has a predicate that is not a scalar")
            bounds = [tracer.get(limit.bound) for limit in node.limits]
            predicate, shared = tracer.xp.computed((predicate, shared))
            return predicate.reshape(()), shared, _effects(tracer, node), bounds

        self.test = _Staged(tracer, node, test, self._state())
        self.test_is_plain = not (
            node.shared
            or len(tracer.xp.checks) > self._check_count
            or any(inner.written for inner in node.test.nodes)
        )

    def _stage_body(self) -> _Staged:
        tracer, node, count = self.tracer, self.node, len(self.initial)

        def body(state: Any, shared: list[Any]) -> Any:
            self._enter(state)
            tracer.values.update(zip(node.shared, shared, strict=True))
            results = _results(tracer, node.body)
            return (tracer.xp.computed(results[:count]), _effects(tracer, node)), results[count:]

        # A list learns the shape of its elements from the first pass that writes one.
        for _ in range(count + 1):
            staged = _Staged(tracer, node, body, self._state(), self.test.result[1])
            following = staged.result[0][0]
            grown = [_settled(tracer, *pair) for pair in zip(self.initial, following, strict=True)]
            if _layout(grown) == _layout(self.initial):
                break
            self.initial = grown
            self._stage_test()
        if _layout(following) != _layout(self.initial):
            raise Untraceable("has a loop variable whose shape changes")
        return staged

    def passes(self) -> tuple[int | None, bool]:
        """The most passes that the loop makes, and whether it makes exactly that many."""
        counts = [
            trip_counts.passes(limit, self.initial[limit.variable], bound)
            for limit, bound in zip(self.node.limits, self.test.result[3], strict=True)
        ]
        known = [count for count in counts if count is not None]
        if self.node.fuel and is_concrete(room := self.tracer.get(self.node.fuel)):
            known.append(int(room))
        if self.node.finite:  # a backward loop makes no more passes than there was room to save
            recalls = (n for n in self.node.body.nodes if isinstance(n, Call))
            saved = (self.tracer.get(n.inputs[0]) for n in recalls if n.op.definition is HistoryAt)
            known += [history.length for history in saved]
        exact = self.node.counted and self.test_is_plain and None not in counts
        return min(known, default=None), exact

    def trace(self, most: int | None, exact: bool) -> list[Any]:
        tracer, node, body = self.tracer, self.node, self._stage_body()
        each = max(self.test.seconds + body.seconds, _LEAST_PASS)
        if most is not None:
            seconds = example(most) * each
        else:  # a burst is sized by the clock, and any other may be of any length
            seconds = each if node.fuel else stopping.PATIENCE[False]
        tracer.seconds += seconds
        if seconds > tracer.patience:
            state, stacks, made = self._repeat(body, most, math.ceil(stopping.INTERVAL / each))
        elif most and exact:
            state, stacks, made = self._scan(body, most)
        else:
            state, stacks, made = self._repeat(body, most, None)
        if most and exact:
            made = None
            for index, step in node.steps.items():  # so that the backward loop knows its count
                if tracer.xp.is_settled(start := self.initial[index]) and not start.shape:
                    final = tracer.xp.known(start.item() + most * step, np.int64)
                    state[0][index] = final.astype(start.dtype)
        return self._finish(state, body, stacks, most or 0, made)

    def _scan(self, body: _Staged, count: int) -> tuple[Any, list[Any], None]:
        def one_pass(state: Any, _: Any) -> Any:
            state, saved = body(state, [])
            return state, _computed(saved, body.result[1])

        # Two passes at a time let a CPU overlap the layers of a recurrent network.
        is_recurrent = self.tracer.xp.platform == "cpu" and (
            self.node.histories or self.node.finite
        )
        unroll = 2 if is_recurrent and count >= _WORTH_UNROLLING else 1
        passes = jnp.zeros((count, 0))  # JAX takes no symbol for the length itself
        state, stacks = lax.scan(one_pass, self._state(), passes, unroll=unroll)
        return state, stacks, None

    def _repeat(
        self, body: _Staged, most: int | None, passes_a_question: int | None
    ) -> tuple[Any, list[Any], Any]:
        fuel = self.tracer.get(self.node.fuel) if self.node.fuel else None

        def tested(state: Any, index: Any, stacks: list[Any]) -> Any:
            predicate, shared, effects, _ = self.test(state)
            go_on = (
                predicate
                & self._in_all_replicas(effects[1].ok)
                & (True if fuel is None else index < fuel)
            )
            return go_on, (state[0], effects), shared, index, stacks

        def one_pass(carry: Any) -> Any:
            _, state, shared, index, stacks = carry
            state, saved = body(state, shared)
            pairs = zip(stacks, _computed(saved, body.result[1]), strict=True)
            stacks = [lax.dynamic_update_index_in_dim(s, leaf, index, 0) for s, leaf in pairs]
            return tested(state, index + 1, stacks)

        templates = [leaf for leaf in tree.leaves(body.result[1]) if _is_abstract(leaf)]
        stacks = [jnp.zeros((most or 0, *leaf.shape), leaf.dtype) for leaf in templates]
        start = tested(self._state(), np.int64(0), stacks)

        def passes_and_a_question(carry: Any) -> Any:
            until = carry[3] + passes_a_question
            carry = lax.while_loop(lambda now: now[0] & (now[3] < until), one_pass, carry)
            go_on, (values, (written, status)), shared, index, stacks = carry
            is_wanted = self._in_all_replicas(stopping.is_wanted(self.tracer.watch, index))
            status = self._checked(status, is_wanted | ~go_on)
            return go_on & is_wanted, (values, (written, status)), shared, index, stacks

        advance = passes_and_a_question if passes_a_question else one_pass
        _, state, _, made, stacks = lax.while_loop(lambda carry: carry[0], advance, start)
        return state, stacks, made

    def _in_all_replicas(self, condition: Any) -> Any:
        """Replicas that wait for one another inside the loop must leave it together."""
        is_shared = any(inner.op.definition is CrossReplicaSum for inner in walk([self.node]))
        if self.tracer.xp.replica is None or not is_shared:
            return condition
        return lax.pmin(jnp.asarray(condition, np.int32), AXIS) > 0

    def _checked(self, status: Status, is_wanted: Any) -> Status:
        """To stop is to fail a check, so nothing is written from the loop's unfinished results."""
        xp, self.tracer.asks = self.tracer.xp, True
        outer, xp.status, xp.op = xp.status, status, self.node.op
        xp.check(is_wanted, "The loop was stopped.")
        status, xp.status = xp.status.padded(), outer
        return status

    def _finish(
        self, state: Any, body: _Staged, stacks: list[Any], length: int, filled: Any
    ) -> list[Any]:
        final, (written, status) = state
        has_checks = len(self.tracer.xp.checks) > self._check_count
        _apply_effects(
            self.tracer, self.node, (written, status if has_checks else self.tracer.xp.status)
        )
        made = iter(stacks)
        histories = []
        for saved in body.result[1]:
            leaves, structure = tree.flatten(saved)
            stacked = tuple(map(_is_abstract, leaves))
            leaves = [next(made) if _is_abstract(leaf) else leaf for leaf in leaves]
            histories.append(
                TracedHistory(
                    leaves,
                    None if _is_abstract(saved) or self.tracer.xp.is_settled(saved) else structure,
                    stacked,
                    length,
                    filled,
                )
            )
        return [*final, *histories]


def _computed(values: Any, templates: Any) -> list[Any]:
    pairs = zip(tree.leaves(values), tree.leaves(templates), strict=True)
    return [leaf for leaf, template in pairs if _is_abstract(template)]
