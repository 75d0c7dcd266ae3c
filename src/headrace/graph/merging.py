"""What a rule for merging ops is given, and what it gives; see `Op.merged`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

if TYPE_CHECKING:
    from headrace.graph.operation import Operation
    from headrace.graph.registry import Op


class Input(Protocol):
    """An input of an op, as one run's plan has it."""

    #: The op that makes it. None if it is fed, or comes from another branch, loop or device.
    maker: Operation | None
    #: Its value, if that is a constant.
    constant: Any
    #: Whether it is fetched, or anything else uses it.
    is_shared: bool

    def sources(self) -> Sequence[Input]:
        """The inputs of its maker."""


class Merged(NamedTuple):
    """An op that only a plan holds. It has the name and the attributes of `like`, and `attrs`."""

    definition: Op
    inputs: Sequence[Input]
    like: Operation
    attrs: dict[str, Any]
