"""Data formats: where the channels are, and arguments that give a number for each axis."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from headrace.graph import Tensor
from headrace.ops import array

FORMAT_2D = "data_format: 'NHWC' | 'NCHW' = 'NHWC'"
FORMAT_3D = "data_format: 'NDHWC' | 'NCDHW' = 'NDHWC'"


def is_channels_first(data_format: str | None) -> bool:
    return data_format is not None and data_format.startswith("NC")


def channels_last(items: Sequence[Any], data_format: str | None) -> tuple[Any, ...]:
    """One item for each axis, reordered from `data_format` to batch, space, channels."""
    return (items[0], *items[2:], items[1]) if is_channels_first(data_format) else tuple(items)


def in_format(items: Sequence[Any], data_format: str | None) -> tuple[Any, ...]:
    """The inverse of `channels_last`."""
    return (items[0], items[-1], *items[1:-1]) if is_channels_first(data_format) else tuple(items)


def per_axis(value: Any, count: int, data_format: str | None, name: str) -> list[int]:
    """A number, or one for each of `count` spatial axes, as a list that covers every axis."""
    values = [1] if value is None else list(value) if np.ndim(value) else [value]
    if len(values) == count + 2:
        return values
    if len(values) not in (1, count):
        raise ValueError(
            f"{name} should be of length 1, {count} or {count + 2} but was {len(values)}"
        )
    return list(in_format([1, *values * (count // len(values)), 1], data_format))


def check_format(data_format: str | None, count: int) -> None:
    space = "DHW"[-count:]
    allowed = [f"N{space}C", f"NC{space}"]
    if data_format not in (None, *allowed, *(["NHWC", "NCHW"] if count == 1 else [])):
        raise ValueError(
            f'data_format must be "{allowed[0]}" or "{allowed[1]}" for {count} spatial '
            f"dimensions, not {data_format!r}."
        )


class Line:
    """Treats sequences as images of one row, so that 2-D ops serve for 1-D."""

    def __init__(self, data_format: str | None) -> None:
        check_format(data_format, 1)
        self.data_format, self.axis = ("NCHW", 2) if is_channels_first(data_format) else ("NHWC", 1)

    def lift(self, x: Any) -> Tensor:
        return array.expand_dims(x, self.axis)

    def lower(self, x: Tensor) -> Tensor:
        return array.squeeze(x, [self.axis])

    def per_axis(self, value: Any, name: str) -> list[int]:
        values = per_axis(value, 1, self.data_format, name)
        return [*values[: self.axis], 1, *values[self.axis :]]
