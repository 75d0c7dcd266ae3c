"""Winograd's transforms: from a tile of pixels to its values at a few points, and back.

A correlation of `taps` numbers that gives `outputs` takes `outputs + taps - 1` multiplications
between such values, along each axis (Toom and Cook; Lavin and Gray, arXiv:1509.09308).
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from headrace.native import functions, memory
from headrace.native.code import INT, Value, select
from headrace.native.functions import multiply_add
from headrace.native.kernels import Later, kernel
from headrace.native.translator import routine, unrolled

#: By their number, with infinity. These round about twice as much as a plain sum does, and the
#: usual 0, ±1, ±2 four times.
_POINTS = {
    1: (), 3: (1, -1), 4: (0, 1, -1), 5: (0.625, -0.625, 1.5, -1.5),
    6: (0, 0.625, -0.625, 1.5, -1.5),
}  # fmt: skip
MOST_POINTS = max(_POINTS)
Matrix = tuple[tuple[float, ...], ...]


class Scheme(NamedTuple):
    """Along one axis."""

    outputs: int
    taps: int

    @property
    def points(self) -> int:
        return self.outputs + self.taps - 1


@functools.cache
def _matrices(scheme: Scheme) -> dict[str, np.ndarray]:
    """What takes the input, the filter and the output's gradient to the points."""

    def values(terms: int) -> np.ndarray:
        finite = np.vander(np.array(_POINTS[scheme.points], float), terms, increasing=True)
        return np.vstack([finite, np.eye(terms)[-1]])

    inverse = np.linalg.inv(values(scheme.points)).T.round(14)
    # A factor of one in each row saves a multiplication. The filter makes up for it.
    scales = np.array([[row[np.flatnonzero(row)[-1]]] for row in inverse])
    return {
        "input": inverse / scales,
        "filter": values(scheme.taps) * scales,
        "output": values(scheme.outputs),
    }


class Words(NamedTuple):
    """Of a transform. Tiles are numbered through images of `[height, width, pixel_step]`."""

    image: Any
    height: Any
    width: Any
    pixel_step: Any
    #: At least a vector of them.
    channels: Any
    tiles_down: Any
    tiles_across: Any
    stride_down: Any
    stride_across: Any
    #: The padding above the first tile, and to its left.
    top: Any
    left: Any
    #: It stands for each pixel outside the image: zeros to read, or room to write.
    spare: Any
    #: Where the values of the first tile of a call lie.
    spectrum: Any
    tile_step: Any
    point_step: Any


def _times(matrix: Matrix, vectors: Sequence[Value]) -> list[Value]:
    """Rows for opposite points share their even and odd parts."""
    results: dict[int, Value] = {}
    for first, second in itertools.pairwise(range(len(matrix))):
        row, other = np.array(matrix[first]), np.array(matrix[second])
        even, odd = (row + other) / 2, (row - other) / 2
        if first not in results and np.allclose(abs(row), abs(other)) and even.any() and odd.any():
            x, y = _combined(even, vectors), _combined(odd, vectors)
            results[first], results[second] = x + y, x - y
    return [results[n] if n in results else _combined(row, vectors) for n, row in enumerate(matrix)]


def _combined(factors: Any, vectors: Sequence[Value]) -> Value:
    terms = [(float(k), x) for k, x in zip(factors, vectors, strict=True) if abs(k) > 1e-9]
    (first, total), *others = sorted(terms, key=lambda term: term[0] != 1)
    total = total if first == 1 else total * first
    for factor, x in others:
        total = total + x if factor == 1 else multiply_add(x, factor, total)
    return total


@routine
def _list_pixels(pixels: Any, given: Words, corner: Any, sides: Any, size: int) -> None:
    (image, y, x), (high, wide) = corner, sides
    step = given.pixel_step * size
    for row in range(high):
        line = given.image + ((image * given.height + y + row) * given.width + x) * step
        width = given.width if 0 <= y + row < given.height else 0
        for column in unrolled(wide):
            is_inside = np.uint64(x + column) < np.uint64(width)
            pixels[row * wide + column] = select(is_inside, line + column * step, given.spare)


@kernel
def _transform(
    start: Any, stop: Any, *, dtype: np.dtype, down: Matrix, across: Matrix, is_back: bool,
) -> Any:  # fmt: skip
    """Going back, it gives 1 if a result is not finite. The corners of a tile tell that."""
    given = Words(*[memory.arguments()[word] for word in unrolled(len(Words._fields))])
    lanes, high, wide = functions.lanes(dtype), len(down[0]), len(across[0])
    sides = (len(down), len(across)) if is_back else (high, wide)
    pixels = memory.stack(sides[0] * sides[1], INT)
    half, spoilt = memory.stack(high * len(across) * lanes, dtype), memory.zeros(dtype, lanes)
    lines, x = divmod(start, given.tiles_across)
    image, y = divmod(lines, given.tiles_down)
    for tile in range(stop - start):
        corner = image, y * given.stride_down - given.top, x * given.stride_across - given.left
        _list_pixels(pixels, given, corner, sides, dtype.itemsize)
        for first in range(0, given.channels, lanes):
            at = min(first, given.channels - lanes)
            values = memory.at(given.spectrum, dtype)[tile * given.tile_step + at :]
            for row in range(high):
                line = [
                    values.load((row * wide + column) * given.point_step, lanes)
                    if is_back
                    else memory.at(pixels[row * wide + column], dtype).load(at, lanes)
                    for column in unrolled(wide)
                ]
                for column, value in enumerate(_times(across, line)):
                    half.store((column * high + row) * lanes, value)
            for column in range(len(across)):
                made = _times(
                    down, [half.load((column * high + n) * lanes, lanes) for n in unrolled(high)]
                )
                for row, value in enumerate(made):
                    if is_back:
                        memory.at(pixels[row * len(across) + column], dtype).store(at, value)
                    else:
                        values.store((row * len(across) + column) * given.point_step, value)
                if is_back:
                    spoilt = multiply_add(made[0] + made[-1], 0.0, spoilt)
        x += 1
        if x == given.tiles_across:
            x, y = 0, y + 1
            if y == given.tiles_down:
                y, image = 0, image + 1
    return functions.isnan(spoilt.folded(Value.__add__))


@functools.cache
def address(dtype: np.dtype, schemes: tuple[Scheme, Scheme], role: str, is_back: bool) -> Later:
    """`role` is "input", "filter" or "output". Going back is the transpose."""
    found = (_matrices(scheme)[role] for scheme in schemes)
    down, across = (tuple(map(tuple, (m.T if is_back else m).tolist())) for m in found)
    return _transform.entry(dtype=dtype, down=down, across=across, is_back=is_back)
