"""A run that is fed and fetched in instalments."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from headrace.base import dtypes, errors
from headrace.graph import Graph, Operation, Tensor
from headrace.runtime.planning.prune import prune
from headrace.runtime.session.feeds import Feeds
from headrace.runtime.session.fetches import Fetches

#: Takes fetches, targets and fed values to the values of the fetches.
Execute = Callable[[list[Tensor], list[Operation], dict[Tensor, Any]], list[Any]]


class PartialRun:
    """Each instalment also fetches what the later ones will need of it, and feeds them that."""

    def __init__(self, graph: Graph, fetches: Any, feeds: list[Any]) -> None:
        self._graph = graph
        wanted = Fetches(graph, fetches)
        self._unfetched = {*wanted.tensors, *wanted.targets}
        self._unfed = set(Feeds(graph, feeds).tensors)
        self._values: dict[Tensor, Any] = {}
        self._done: set[Operation] = set()

    @property
    def finished(self) -> bool:
        return not self._unfetched and not self._unfed

    def run(self, fetches: Any, feed_dict: dict[Any, Any], execute: Execute) -> Any:
        feeds, wanted = Feeds(self._graph, feed_dict), Fetches(self._graph, fetches)
        _take(self._unfed, feeds.tensors, "feed")
        _take(self._unfetched, [*wanted.tensors, *wanted.targets], "fetch")
        fed = (array.copy() for array in feeds.convert(feed_dict.values()))
        self._values.update(zip(feeds.tensors, fed, strict=True))
        targets = [op for op in wanted.targets if op not in self._done]
        ops = prune(wanted.tensors, targets, self._values)
        for tensor in (t for op in ops for t in op.outputs if t in self._unfed):
            raise errors.InvalidArgumentError.of(
                f"The fetches need '{tensor.name}', which has not been fed to this partial run yet."
            )
        self._done.update(ops)
        tensors = [item for item in self._unfetched if isinstance(item, Tensor)]
        later = prune(tensors, self._unfetched.difference(tensors), self._values)  # type: ignore[arg-type]
        used = [*tensors, *(t for op in later if op not in self._done for t in op.inputs)]
        kept = [t for t in dict.fromkeys(used) if t.op in ops and _can_be_kept(t)]
        results = execute(wanted.tensors + kept, targets, self._values)
        self._values.update(zip(kept, results[len(wanted.tensors) :], strict=True))
        return wanted.build(results)


def _can_be_kept(tensor: Tensor) -> bool:
    is_variable = tensor.dtype.is_ref or tensor.dtype is dtypes.resource
    return not is_variable and tensor.op.region is None


def _take(remaining: set[Any], items: list[Any], verb: str) -> None:
    for item in items:
        if item not in remaining:
            raise errors.InvalidArgumentError.of(
                f"The {verb} '{item.name}' was not specified in partial_run_setup, or has already "
                "been used."
            )
    remaining.difference_update(items)
