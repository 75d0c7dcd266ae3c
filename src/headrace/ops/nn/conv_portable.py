"""Dilated convolutions for an export, where TensorFlow's CPU kernels do not dilate."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from headrace.graph import Operation, Tensor
from headrace.ops import array
from headrace.ops.nn.conv_ops import CONV_2D, CONV_3D

Rule = Callable[..., Tensor]


def _when_dilated(rule: Rule) -> Callable[..., Tensor | None]:
    """`rule(plain, rates, *inputs)` is given the same op without its dilations."""

    def portable(op: Operation, *inputs: Tensor) -> Tensor | None:
        settings = {key: op.attrs[key] for key in op.definition.schema.attrs}
        rates = np.array(settings.pop("dilations"), np.int32)
        rates = rates[2:] if op.attrs["data_format"].startswith("NC") else rates[1:-1]

        def plain(*operands: Tensor) -> Any:
            return op.definition(*operands, **settings)

        return rule(plain, np.array([*rates, 1, 1], np.int32), *inputs) if max(rates) > 1 else None

    return portable


def _spanned(shape: Tensor, rates: np.ndarray) -> Tensor:
    return (shape - 1) * rates + 1


def _spread(filters: Tensor, rates: np.ndarray) -> Tensor:
    """With zeros between the taps."""
    shape, space = array.shape(filters), len(rates) - 2
    for axis in range(space):
        gaps = [[0, (rates[axis] - 1) * (other == axis + 1)] for other in range(space + 3)]
        scales = np.where(np.arange(space + 2) <= axis, rates, 1).astype(np.int32)
        filters = array.pad(array.expand_dims(filters, axis + 1), gaps)
        filters = array.reshape(filters, shape * scales)
    return array.slice(filters, [0] * len(rates), _spanned(shape, rates))


@_when_dilated
def _forward(plain: Rule, rates: np.ndarray, x: Tensor, filters: Tensor) -> Tensor:
    return plain(x, _spread(filters, rates))


@_when_dilated
def _to_input(
    plain: Rule, rates: np.ndarray, sizes: Tensor, filters: Tensor, grad: Tensor
) -> Tensor:
    return plain(sizes, _spread(filters, rates), grad)


@_when_dilated
def _to_filter(plain: Rule, rates: np.ndarray, x: Tensor, sizes: Tensor, grad: Tensor) -> Tensor:
    return plain(x, _spanned(sizes, rates), grad)[
        tuple(slice(None, None, r) for r in rates.tolist())
    ]


CONV_3D.forward.portable(_forward)
for _family in (CONV_2D, CONV_3D):
    _family.to_input.portable(_to_input)
    _family.to_filter.portable(_to_filter)
