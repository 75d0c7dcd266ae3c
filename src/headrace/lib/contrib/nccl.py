"""Reductions over the towers of one process. Plain ops do the work, on any kind of device."""

import functools
from collections.abc import Callable, Sequence

from headrace.graph import Tensor, name_scope
from headrace.ops import basics, math


def _on_each_device(tensors: Sequence[Tensor], combine: Callable[..., Tensor]) -> list[Tensor]:
    if not tensors:
        raise ValueError("Must pass >0 tensors to all reduce operations")
    with name_scope("NcclAllReduce"):
        combined = functools.reduce(combine, tensors)
        copies = []
        for tensor in tensors:
            with tensor.graph.device(tensor.device):
                copies.append(basics.identity(combined))
        return copies


def all_sum(tensors: Sequence[Tensor]) -> list[Tensor]:
    """The sum of the tensors, on the device of each."""
    return _on_each_device(tensors, math.add)


def all_prod(tensors: Sequence[Tensor]) -> list[Tensor]:
    """The product of the tensors, on the device of each."""
    return _on_each_device(tensors, math.multiply)


def all_min(tensors: Sequence[Tensor]) -> list[Tensor]:
    """The elementwise minimum of the tensors, on the device of each."""
    return _on_each_device(tensors, math.minimum)


def all_max(tensors: Sequence[Tensor]) -> list[Tensor]:
    """The elementwise maximum of the tensors, on the device of each."""
    return _on_each_device(tensors, math.maximum)
