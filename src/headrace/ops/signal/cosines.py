"""Discrete cosine transforms, by way of real Fourier transforms."""

from __future__ import annotations

from typing import Any

import numpy as np

from headrace.base import dtypes
from headrace.graph import Tensor, convert_to_tensor, name_scope
from headrace.ops import array, math
from headrace.ops.array.shapes import size_along
from headrace.ops.signal.fourier import irfft, rfft
from headrace.ops.signal.frames import with_length

_INVERSE_TYPES = {1: 1, 2: 3, 3: 2}


def _check_options(type: int, n: int | None, axis: int, norm: str | None) -> None:
    if axis != -1:
        raise NotImplementedError(f"axis must be -1. Got: {axis}. Transpose the input first.")
    if n is not None and n < 1:
        raise ValueError(f"n should be a positive integer or None, not {n}.")
    if type not in _INVERSE_TYPES:
        raise ValueError(f"Only Types I, II and III (I)DCT are supported, not {type}.")
    if norm not in (None, "ortho"):
        raise ValueError(f"Unknown normalization. Expected None or 'ortho', got: {norm}")
    if type == 1 and norm:
        raise ValueError("Normalization is not supported for the Type-I DCT.")


def dct(
    input: Any,
    type: int = 2,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    name: str | None = None,
) -> Tensor:
    """The cosine transform of the last axis, cut or padded to `n`, scaled as SciPy scales it."""
    _check_options(type, n, axis, norm)
    with name_scope(name, "dct", [input]):
        x = convert_to_tensor(input, dtypes.float32)
        x = x if n is None else with_length(x, n)
        length = size_along(x, -1)
        if type == 1:
            if isinstance(length, int) and length < 2:
                raise ValueError("Type-I DCT requires the dimension to be greater than one.")
            return math.real(rfft(array.concat([x, x[..., -2:0:-1]], -1)))
        size = math.cast(length, dtypes.float32)
        phases = math.exp(math.complex(0.0, math.range(size) * (np.pi / 2) / size))
        first = array.one_hot(0, length)
        if type == 2:
            y = math.real(rfft(x, [2 * length])[..., :length] * (2 / phases))
            return y * math.rsqrt(2 * size * (1 + first)) if norm else y
        x *= math.sqrt(2 * size * (1 + first)) if norm else 2 * size
        return irfft(math.cast(x, dtypes.complex64) * phases, [2 * length])[..., :length]


def idct(
    input: Any,
    type: int = 2,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    name: str | None = None,
) -> Tensor:
    """The inverse of `dct`, up to a constant factor unless `norm` is "ortho"."""
    _check_options(type, n, axis, norm)
    return dct(input, _INVERSE_TYPES[type], n, axis, norm, name)
