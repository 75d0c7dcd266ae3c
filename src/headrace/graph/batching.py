"""What an op's batching rule is given, so that it can do the work of many records in one call.

A rule is `rule(site, *inputs)`. Inputs are grouped as for a kernel, and one record's shapes have
been checked. Static and `shared` inputs are one record's value: the rule is not used unless all
records agree on those, or they are `differing`. The rest have a first axis for the records, which
for an elementwise op may be of size one. It gives a column or `Shared` for each output, or
NotImplemented. A seeded op must draw what it would for the records one by one.

A rule must raise whenever the kernel would for any one record. What it raises is not shown.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from headrace.base.shapes import Dims
from headrace.graph.kernels import Array
from headrace.graph.operation import Operation


class Shared(NamedTuple):
    """A value that is the same in every record."""

    value: np.ndarray


class Site(NamedTuple):
    """One op, about to run on `size` records. `shapes` are those of one record's outputs."""

    op: Operation
    size: int
    shapes: list[Dims]
    #: The op's own kernel, without `xp`. Keywords take the place of the op's attributes.
    kernel: Callable[..., Any]
    #: For an op that has state: that, as the kernel gets it.
    state: Any


def unchanged(site: Site, *inputs: Any) -> Any:
    """The rule of an op that already treats the items along the first axis apart."""
    return site.kernel(*inputs)


def along_axes(site: Site, x: Array, axes: Array) -> Any:
    return site.kernel(x, shifted(axes)) if x.ndim > 1 else NotImplemented


def shifted(axis: Any) -> Array:
    """One record's axis, or an array of them, as an axis of the batch."""
    return np.asarray(axis + (axis >= 0))


def led_by(first: Any, vector: Array) -> Array:
    return np.concatenate([np.array([first], vector.dtype), vector])
