"""Convolution and its two gradients as matrix products, a block of images at a time.

Arrays have their channels last, filters are `[*taps, in, out]`, and `window` slides over the input.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from headrace.graph import Array, Namespace
from headrace.native.blas import multiplied
from headrace.ops.nn.windows import Window

#: About how many elements of scratch memory a block may take.
BLOCK_ELEMENTS = 1 << 21


def _batches(window: Window, per_place: int) -> Iterator[tuple[slice, Window]]:
    """Runs of images, each with the window over it."""
    images = window.shape[0]
    step = max(BLOCK_ELEMENTS // max(math.prod(window.out[1:-1]) * per_place, 1), 1)
    for start in range(0, images, step):
        shape = (min(step, images - start), *window.shape[1:])
        yield slice(start, start + step), dataclasses.replace(window, shape=shape)


def _patches(xp: Namespace, x: Array, window: Window) -> Iterator[tuple[tuple[slice, ...], Array]]:
    """Blocks of the output, each with a matrix whose rows are what the window sees there."""
    space = tuple(range(1, x.ndim - 1))
    width = window.count * x.shape[-1]
    lines = max(BLOCK_ELEMENTS // (math.prod(window.out[2:-1]) * width), 1)
    steps = tuple(slice(None, None, step) for step in window.strides + window.dilations[1:-1])
    for images, part in _batches(window, width):
        padded = part.pad(xp, x[images])
        view = sliding_window_view(padded, window.spans[1:-1], space)[steps]
        view = np.moveaxis(view, x.ndim - 1, -1)
        for start in range(0, window.out[1], lines):  # one large image is several blocks
            rows = slice(start, start + lines)
            yield (images, rows), view[:, rows].reshape(-1, width)


def forward(xp: Namespace, x: Array, filters: Array, window: Window) -> Array:
    matrix = filters.reshape(-1, filters.shape[-1])
    result = np.empty((*window.out[:-1], filters.shape[-1]), x.dtype)
    for block, patches in _patches(xp, x, window):
        # A block is whole images or lines of one, so it is contiguous and this is a view.
        multiplied(patches, matrix, out=result[block].reshape(len(patches), -1))
    return result


def filter_gradient(xp: Namespace, x: Array, grad: Array, window: Window) -> Array:
    result = np.zeros((window.count * x.shape[-1], grad.shape[-1]), x.dtype)
    for block, patches in _patches(xp, x, window):
        result += multiplied(patches.T, grad[block].reshape(len(patches), -1))
    return result.reshape(*window.size[1:-1], x.shape[-1], grad.shape[-1])


def input_gradient(xp: Namespace, filters: Array, grad: Array, window: Window) -> Array:
    matrices = filters.reshape(window.count, *filters.shape[-2:])
    result = np.empty(window.shape, grad.dtype)
    for images, part in _batches(window, 4 * max(filters.shape[-2:])):
        result[images] = _spread_products(xp, grad[images], matrices, part)
    return result


def _spread_products(xp: Namespace, grad: Array, matrices: Array, window: Window) -> Array:
    rows = grad.reshape(-1, grad.shape[-1])
    return window.spread(
        xp, lambda tap: multiplied(rows, matrices[tap].T).reshape(window.out), grad.dtype
    )
