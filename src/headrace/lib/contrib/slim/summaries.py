"""Summaries that are named after their tensors."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from headrace.graph import Tensor
from headrace.lib.summary import recording
from headrace.ops import debugging, math


def _tag(tensor: Any, name: str | None, prefix: str | None, suffix: str = "") -> str:
    return "/".join(filter(None, [prefix, name or tensor.op.name, suffix]))


def _printed(summary: Tensor, tensor: Any, tag: str, is_wanted: bool) -> Tensor:
    return debugging.Print(summary, [tensor], tag) if is_wanted else summary


def add_histogram_summary(
    tensor: Any, name: str | None = None, prefix: str | None = None
) -> Tensor:
    """A histogram summary, by default named after the tensor."""
    return recording.histogram(_tag(tensor, name, prefix), tensor)


def add_image_summary(
    tensor: Any, name: str | None = None, prefix: str | None = None, print_summary: bool = False
) -> Tensor:
    """An image summary, by default named after the tensor."""
    tag = _tag(tensor, name, prefix)
    return _printed(recording.image(tag, tensor), tensor, tag, print_summary)


def add_scalar_summary(
    tensor: Any, name: str | None = None, prefix: str | None = None, print_summary: bool = False
) -> Tensor:
    """A scalar summary, by default named after the tensor."""
    tag = _tag(tensor, name, prefix)
    return _printed(recording.scalar(tag, tensor), tensor, tag, print_summary)


def add_zero_fraction_summary(
    tensor: Any, name: str | None = None, prefix: str | None = None, print_summary: bool = False
) -> Tensor:
    """A summary of the share of the tensor's elements that are zero."""
    tag = _tag(tensor, name, prefix, "Fraction_of_Zero_Values")
    return add_scalar_summary(math.zero_fraction(tensor), tag, print_summary=print_summary)


def add_histogram_summaries(tensors: Iterable[Any], prefix: str | None = None) -> list[Tensor]:
    """`add_histogram_summary` for each tensor."""
    return [add_histogram_summary(tensor, prefix=prefix) for tensor in tensors]


def add_image_summaries(tensors: Iterable[Any], prefix: str | None = None) -> list[Tensor]:
    """`add_image_summary` for each tensor."""
    return [add_image_summary(tensor, prefix=prefix) for tensor in tensors]


def add_scalar_summaries(
    tensors: Iterable[Any], prefix: str | None = None, print_summary: bool = False
) -> list[Tensor]:
    """`add_scalar_summary` for each tensor."""
    return [add_scalar_summary(tensor, None, prefix, print_summary) for tensor in tensors]


def add_zero_fraction_summaries(tensors: Iterable[Any], prefix: str | None = None) -> list[Tensor]:
    """`add_zero_fraction_summary` for each tensor."""
    return [add_zero_fraction_summary(tensor, prefix=prefix) for tensor in tensors]
