"""The table of rules that say how an op treats many records in one call."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from headrace.base.shapes import Dims
from headrace.graph import Operation
from headrace.graph.kernels import NUMPY


class Shared(NamedTuple):
    """A value that is the same in every record."""

    value: np.ndarray


@dataclass
class Site:
    """One op, about to run on `size` records. `shapes` are those of one record's outputs."""

    op: Operation
    size: int
    shapes: list[Dims]
    keywords: dict[str, Any]

    def kernel(self, *arguments: Any, **changed: Any) -> Any:
        """The op's own kernel, with some attributes changed."""
        kernel = self.op.definition.numpy_kernel
        assert kernel is not None
        return kernel([NUMPY, *arguments], {**self.keywords, **changed})


@dataclass(frozen=True)
class Rule:
    """`apply(site, *inputs)` gives a column or `Shared` for each output, or NotImplemented.

    Inputs are grouped as for a kernel, and one record's shapes have been checked. Those named in
    `shared` are one record's value, and the rule is not used unless all records agree on it. The
    rest have a first axis for the records, which with `broadcasts` may be of size one.

    A rule must raise whenever the kernel would for any one record. What it raises is not shown.
    """

    apply: Callable[..., Any]
    shared: Sequence[str] = ()
    broadcasts: bool = False


RULES: dict[str, Rule] = {}


def rule(op_types: str, shared: str = "", broadcasts: bool = False) -> Callable[[Any], Any]:
    """Register a function as the rule of these ops. Both lists are separated by spaces."""

    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        RULES.update(dict.fromkeys(op_types.split(), Rule(function, shared.split(), broadcasts)))
        return function

    return register


def unchanged(site: Site, *inputs: Any) -> Any:
    """The rule of an op that already treats the items along the first axis apart."""
    return site.kernel(*inputs)


def shifted(axis: Any) -> Any:
    """One record's axis, or an array of them, as an axis of the batch."""
    return axis + (axis >= 0)
