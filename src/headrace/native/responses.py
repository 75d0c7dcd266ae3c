"""Local response normalisation and its gradient, in one pass over the pixels."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from headrace.native import code, functions, memory
from headrace.native.kernels import kernel
from headrace.native.launching import block_lanes, launcher
from headrace.native.translator import routine

#: In elements: the most that a pixel and its margins may take, and what is worked on at once.
_ROOM, _BATCH = 8192, 1024


class Response(NamedTuple):
    radius: int
    bias: float
    alpha: float
    beta: float


def _blocks(first: Any, count: Any, channels: Any, radius: Any, lanes: int) -> Iterator[Any]:
    """Loops through those pixels, and gives each block's place in the arrays and in a line."""
    with code.Loop(0, count) as pixel, code.Loop(0, channels, lanes) as block:
        channel = code.select(block.index < channels - lanes, block.index, channels - lanes)
        yield (
            (first + pixel.index) * channels + channel,
            pixel.index * (channels + radius) + radius + channel,
        )


@routine
def _nearby_sum(line: Any, radius: Any, lanes: int) -> Any:
    total = line.load(-radius, lanes)
    for offset in range(1 - radius, radius + 1):
        total += line.load(offset, lanes)
    return total


def _inverse_power(norm: Any, beta: Any, usual: float | None) -> Any:
    if usual is None:
        return functions.exp(functions.log(norm) * -beta)
    root = 1 / functions.sqrt(norm)
    return root if usual == 0.5 else root * functions.sqrt(root)


@kernel
def _respond(
    start: Any, stop: Any, x: Any, y: Any, grad: Any, out: Any, numbers: Any, channels: Any,
    radius: Any, *, lanes: int, usual: float | None, is_gradient: bool,
) -> None:  # fmt: skip
    """A line holds some pixels with zeros between them, so that no window needs a mask."""
    bias, alpha, beta, slope = numbers[0], numbers[1], numbers[2], numbers[3]
    squares, shares, direct = [memory.stack(_ROOM, x.dtype) for _ in "abc"]
    batch = max(_BATCH // (channels + radius), 1)
    for line in (squares, shares) if is_gradient else (squares,):
        memory.clear(line, batch * (channels + radius) + radius)
    for first in range(start, stop, batch):
        part = first, min(batch, stop - first), channels, radius, lanes
        for at, own in _blocks(*part):
            squares[own] = x.load(at, lanes) * x.load(at, lanes)
        for at, own in _blocks(*part):
            norm = bias + alpha * _nearby_sum(squares[own:], radius, lanes)
            factor = _inverse_power(norm, beta, usual)
            if is_gradient:
                direct[own] = grad.load(at, lanes) * factor
                shares[own] = grad.load(at, lanes) * y.load(at, lanes) / norm
            else:
                out[at] = x.load(at, lanes) * factor
        for at, own in _blocks(*part) if is_gradient else ():
            through_norms = _nearby_sum(shares[own:], radius, lanes)
            out[at] = direct.load(own, lanes) - slope * x.load(at, lanes) * through_norms


def normalised(x: Any, response: Response, y: Any = None, grad: Any = None) -> Any:
    """Or its gradient, given the result `y` and that one's. None for a case that it leaves."""
    (radius, bias, alpha, beta), channels = response, x.shape[-1]
    radius, usual = min(radius, channels), beta if beta in (0.5, 0.75) else None
    has_logarithm = bias >= 0 and alpha >= 0 and beta != 0
    if (
        x.dtype.kind != "f"
        or not 0 < channels <= _ROOM - 2 * radius
        or not (usual or has_logarithm)
    ):
        return None
    run, is_gradient = launcher(x, y, grad), grad is not None
    x = run.contiguous(x)
    others = [run.contiguous(y), run.contiguous(grad)] if is_gradient else [x, x]
    numbers = run.contiguous(np.array([bias, alpha, beta, 2 * alpha * beta], x.dtype))
    out = run.empty(x.shape, x.dtype)
    run.spread(
        _respond, math.prod(x.shape[:-1]), x.size * (6 + radius), x, *others, out, numbers,
        channels, radius, lanes=block_lanes(channels, x.dtype, 2), usual=usual,
        is_gradient=is_gradient,
    )  # fmt: skip
    return out
