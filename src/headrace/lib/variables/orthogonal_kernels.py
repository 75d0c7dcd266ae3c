"""Initializers for convolutions that keep the norm of their input (Xiao et al., 2018)."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

from headrace.graph import Tensor
from headrace.lib.variables.initializers import Initializer, Orthogonal
from headrace.ops import array, math, random


class _OrthogonalKernel(Initializer):
    _ranks: tuple[int, ...]
    gain: Any
    seed: Any
    dtype: Any
    __init__: Any = Orthogonal.__init__

    def __call__(self, shape: Any, dtype: Any = None, partition_info: Any = None) -> Tensor:
        sizes = [int(size) for size in shape]
        if len(sizes) not in self._ranks:
            ranks = " or ".join(map(str, self._ranks))
            raise ValueError(f"The tensor to initialize must have rank {ranks}, not shape {sizes}.")
        *window, inputs, outputs = sizes
        if inputs > outputs:
            raise ValueError("In_filters cannot be greater than out_filters.")
        seeds = itertools.repeat(None) if self.seed is None else itertools.count(self.seed)
        rows = Orthogonal(self.gain, next(seeds), dtype or self.dtype)([outputs, outputs])[:inputs]
        return self._spread(array.reshape(rows, [1] * len(window) + sizes[-2:]), window, seeds)

    def _spread(self, kernel: Tensor, window: list[int], seeds: Iterator[Any]) -> Tensor:
        """Widen an orthogonal kernel of one tap to `window`.

        Each step moves a random subspace of the channels one tap along, which keeps every norm.
        """
        size, dtype = kernel.shape.as_list()[-1], kernel.dtype
        for axis, taps in enumerate(window):
            for _ in range(taps - 1):
                basis = Orthogonal(1.0, next(seeds), dtype)([size, size])
                chosen = basis * math.cast(
                    random.random_normal([size], seed=next(seeds)) > 0, dtype
                )
                moved = math.tensordot(kernel, math.matmul(chosen, chosen, transpose_b=True), 1)
                kernel = _padded(kernel - moved, axis, 0, 1) + _padded(moved, axis, 1, 0)
        return kernel


def _padded(kernel: Tensor, axis: int, before: int, after: int) -> Tensor:
    paddings = [[before, after] if other == axis else [0, 0] for other in range(len(kernel.shape))]
    return array.pad(kernel, paddings)


class ConvolutionDeltaOrthogonal(_OrthogonalKernel):
    """`gain` times a random orthogonal matrix at the window's centre, and zeros elsewhere."""

    _ranks = (3, 4, 5)

    def _spread(self, kernel: Tensor, window: list[int], seeds: Iterator[Any]) -> Tensor:
        for axis, taps in enumerate(window):
            kernel = _padded(kernel, axis, (taps - 1) // 2, taps // 2)
        return kernel


class ConvolutionOrthogonal1D(_OrthogonalKernel):
    """A random kernel whose circular 1-D convolution multiplies norms by `gain`."""

    _ranks = (3,)


class ConvolutionOrthogonal2D(_OrthogonalKernel):
    """A random kernel whose circular 2-D convolution multiplies norms by `gain`."""

    _ranks = (4,)


class ConvolutionOrthogonal3D(_OrthogonalKernel):
    """A random kernel whose circular 3-D convolution multiplies norms by `gain`."""

    _ranks = (5,)
