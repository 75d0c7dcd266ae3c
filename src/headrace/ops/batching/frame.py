"""The values of one call of a batched function, and which records take each branch."""

from __future__ import annotations

from typing import Any

import numpy as np

from headrace.graph import Operation, Tensor
from headrace.graph.batching import Shared
from headrace.graph.regions import Region
from headrace.native.pictures import Pictures
from headrace.ops.batching import columns
from headrace.ops.batching.steps import Held, Step, as_column, as_rows


class Frame:
    """The column of a tensor inside a branch holds only the records that take the branch."""

    def __init__(self, size: int, values: dict[Tensor, Held]) -> None:
        self.size, self.values = size, values
        #: What each step has left to be decoded.
        self.promised: dict[Step, Any] = {}
        self._records: dict[Region | None, np.ndarray] = {None: np.arange(size)}

    def records(self, region: Region | None) -> np.ndarray:
        """Their numbers, in order. Whatever decides them must have been computed."""
        if (found := self._records.get(region)) is None:
            assert region and region.construct.predicate is not None
            if len(found := self.records(region.parent)):
                predicate = self.read(region.construct.predicate, region.parent)
                column = as_column(predicate, len(found))
                if isinstance(column, list) or column.ndim != 1:
                    raise ValueError("The predicate is not a scalar.")
                found = found[column == (region is region.construct.regions[True])]
            self._records[region] = found
        return found

    def read(self, tensor: Tensor, region: Region | None) -> Held:
        """Its value for the records in `region`, of which there must be some."""
        value, home = self.values[tensor], tensor.op.region
        if home is region or isinstance(value, Shared):
            return value
        held, wanted = self.records(home), self.records(region)
        if len(held) == len(wanted):
            return value
        places = held.searchsorted(wanted)
        return (
            value.selected(places) if isinstance(value, Pictures) else columns.select(value, places)
        )

    def merged(self, op: Operation) -> Held:
        """The result of a cond: each record's value in the branch that it took."""
        assert op.construct
        whole = self.records(op.region)
        taken = [
            (whole.searchsorted(records), self.read(tensor, branch))
            for tensor, branch in zip(op.inputs, op.construct.regions, strict=True)
            if len(records := self.records(branch))
        ]
        if len(taken) == 1:
            return taken[0][1]
        order = np.concatenate([places for places, _ in taken]).argsort()
        (_, one), (_, other) = taken
        if (
            isinstance(one, Pictures)
            and isinstance(other, Pictures)
            and (both := one.merged(other, order))
        ):
            return both
        first, second = (as_column(value, len(places)) for places, value in taken)
        if (
            isinstance(first, list)
            or isinstance(second, list)
            or first.shape[1:] != second.shape[1:]
        ):
            rows = [row for places, value in taken for row in as_rows(value, len(places))]
            return columns.collected([rows[index] for index in order.tolist()])
        result = np.empty((len(whole), *first.shape[1:]), first.dtype)
        result[taken[0][0]], result[taken[1][0]] = first, second
        return result
