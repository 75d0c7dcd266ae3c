"""Random draws. They read a Philox stream as their plain forms do."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from headrace.native import functions, memory, philox, pool
from headrace.native.code import Type, constant, counting, select
from headrace.native.kernels import kernel
from headrace.native.launching import launcher
from headrace.native.translator import routine

_WORK_PER_VALUE = 200
_LANES = 8
#: The logarithm of two, as a part whose multiples are exact and the rest.
_LN2 = 0.693359375, -2.1219444005469058e-4


def _from_c(name: str, x: Any, *others: Any) -> Any:
    return memory.external(name + "f" * (x.dtype == np.float32), x.dtype, x, *others)


def _series(x: Any, powers: range) -> Any:
    """The sum of `x**n / power!`, for the nth of the powers."""
    total: Any = 1 / math.factorial(powers[-1])
    for power in powers[-2::-1]:
        total = functions.multiply_add(total, x, 1 / math.factorial(power))
    return total


def _normal_pair(first: Any, second: Any) -> list[Any]:
    """Box and Muller's transform of float32 fractions."""
    radius = functions.sqrt(-2 * functions.log(select(first > 1e-7, first, 1e-7)))
    angle = (second.to(np.float64) * (2 * math.pi)).to(np.float32)
    quarter = functions.rint(second * 4)
    rest = (angle.to(np.float64) - quarter.to(np.float64) * (math.pi / 2)).to(np.float32)
    sine, cosine = (
        rest * _series(-rest * rest, range(1, 11, 2)),
        _series(-rest * rest, range(0, 12, 2)),
    )
    is_odd, sign = (quarter == 1) | (quarter == 3), select(abs(quarter - 2.5) < 1, -radius, radius)
    return [select(is_odd, cosine, sine) * sign, select(is_odd, -sine, cosine) * sign]


def _normals(stream: Any, numbers: Any) -> list[Any]:
    a, b, c, d = philox.fractions(philox.block(stream, numbers), np.float32)
    return _normal_pair(a, b) + _normal_pair(c, d)


def _first_inside(values: Any, limit: Any) -> list[Any]:
    """The first four that are under the limit, which stands in for any that are lacking."""
    kept = [limit] * 4
    for value in reversed(values):
        kept = [
            select(abs(value) < limit, *pair) for pair in zip([value, *kept], kept, strict=False)
        ]
    return kept


@kernel
def _fill_normals(start: Any, stop: Any, stream: Any, out: Any, stride: Any, *, limit: Any) -> None:
    lanes = philox.blocks_at_once()
    for first in range(start, stop, lanes):
        numbers = (counting(stream.dtype, range(lanes)) + first) * stride
        if not limit:
            philox.store_blocks(out, first, stop, _normals(stream, numbers))
        else:
            a, b, c, d = [constant(limit, Type(out.dtype, lanes))] * 4
            while functions.any_lane(d == limit):
                a, b, c, d = _first_inside([a, b, c, d, *_normals(stream, numbers)], limit)
                numbers += 1
            philox.store_blocks(out, first, stop, (a, b, c, d))


def normals(stream: np.ndarray, count: int, stride: int = 1, limit: float = 0.0) -> np.ndarray:
    """In float32. Each four begin `stride` blocks on, and read until they are under any limit."""
    blocks, on = -(-count // 4), launcher(stream)
    out = on.empty((4 * blocks,), np.float32)
    on.spread(_fill_normals, blocks, 20 * count, on.contiguous(stream), out, stride, limit=limit)
    return out[:count]


@routine
def _next(stream: Any, at: Any, spare: Any, is_normal: bool) -> Any:
    """A double, the next block number and the new spare, which is NaN when there is none."""
    if spare == spare:
        return spare, at, math.nan
    first, second = philox.fractions(philox.block(stream, at), np.float64)
    if is_normal:
        radius, angle = math.sqrt(-2 * math.log(max(first, 1e-7))), second * (2 * math.pi)
        return _from_c("cos", angle) * radius, at + 1, _from_c("sin", angle) * radius
    return second, at + 1, first


@routine
def gamma(stream: Any, at: Any, concentration: Any) -> Any:
    alpha, normal, spare = float(concentration), math.nan, math.nan
    if not 0 < alpha < math.inf:
        return max(alpha, 0.0)
    d, value = select(alpha < 1, alpha + 1, alpha) - 1 / 3, -1.0
    while value < 0 and alpha != 1:
        x, at, normal = _next(stream, at, normal, True)
        root = 1 + x / math.sqrt(9 * d)
        v = root * root * root
        if v > 0:
            u, at, spare = _next(stream, at, spare, False)
            # The first test implies the second, and spares its logarithms.
            if u < 1 - 0.0331 * x * x * x * x or math.log(u) < x * x / 2 + d * (
                1 - v + math.log(v)
            ):
                value = d * v
    if alpha > 1:
        return value
    last = _next(stream, at, spare, False)[0]
    return -math.log1p(-last) if alpha == 1 else value * _from_c("pow", last, 1 / alpha)


@routine
def poisson(stream: Any, at: Any, rate: Any) -> Any:
    if not 0 < rate < math.inf:
        return max(rate, 0.0)
    count, product, floor = rate * 0, rate * 0 + 1, _from_c("exp", -rate)
    b = 0.931 + 2.53 * math.sqrt(rate)
    a = -0.059 + 0.02483 * b
    while True:
        uniforms = philox.fractions(philox.block(stream, at), rate.dtype)[::-1]
        at += 1
        if rate < 10:
            for u in uniforms:
                product *= u
                count += int(product > floor)
            if product <= floor:
                return count
            continue
        for u, v in zip(uniforms[::2], uniforms[1::2], strict=True):
            margin = 0.5 - abs(u - 0.5)
            k = functions.floor((2 * a / margin + b) * (u - 0.5) + rate + 0.43)
            if margin >= 0.07 and v <= 0.9277 - 3.6224 / (b - 2):
                return k
            if k >= 0 and (margin >= 0.013 or v <= margin):
                hat = v * (1.1239 + 1.1328 / (b - 3.4)) / (a / (margin * margin) + b)
                if _from_c("log", hat) <= k * _from_c("log", rate) - rate - _from_c(
                    "lgamma", k + 1
                ):
                    return k


@kernel
def _draw(
    start: Any, stop: Any, stream: Any, firsts: Any, parameters: Any, out: Any, *, draw: routine
) -> None:
    for at in range(start, stop):
        out[at] = draw(stream, firsts[at], parameters[at])


def drawn(
    draw: routine, stream: np.ndarray, firsts: np.ndarray, parameters: np.ndarray
) -> np.ndarray:
    """A value for each of a vector of floats, which reads on from the block in `firsts`."""
    out, size = np.empty_like(parameters), len(firsts)
    pool.spread(_draw, size, _WORK_PER_VALUE * size, stream, firsts, parameters, out, draw=draw)
    return out


def _exp(x: Any) -> Any:
    """Of a vector of float64, none positive."""
    whole = functions.rint(select(x > -1e3, x, -1e3) * (1 / math.log(2)))
    rest = x - whole * _LN2[0] - whole * _LN2[1]
    scale = (whole + (2.0**52 + 1023)).view(np.int64) << 52
    return select(whole > -1022, _series(rest, range(14)) * scale.view(np.float64), 0.0)


def _finite(row: Any, first: Any, length: Any) -> Any:
    mask = memory.first_lanes(length - first, _LANES)
    values = row.load(first, _LANES, mask)
    return select(mask & (values < math.inf), values, -math.inf)


@kernel
def _total(start: Any, stop: Any, logits: Any, classes: Any, totals: Any) -> None:
    terms = memory.stack(_LANES, np.float64)
    for number in range(start, stop):
        row, total = logits[number * classes :], 0.0
        tops = _finite(row, 0, classes)
        for first in range(_LANES, classes, _LANES):
            tops = max(tops, _finite(row, first, classes))
        top = float(tops.folded(functions.maximum))
        for first in range(0, classes, _LANES):
            terms[0] = _exp(float(_finite(row, first, classes)) - top)
            for lane in range(min(_LANES, classes - first)):
                total += terms[lane]
                totals[number * classes + first + lane] = total


def running_totals(logits: np.ndarray) -> np.ndarray:
    """Of the exponentials of each row, less its greatest, in float64. Only finite ones count."""
    totals, (rows, classes) = np.empty(logits.shape), logits.shape
    pool.spread(_total, rows, 20 * totals.size, np.ascontiguousarray(logits), classes, totals)
    return totals


@kernel
def _shuffle(order: Any, words: Any) -> None:
    for at in range(len(order)):
        other = at + words[at] % (len(order) - at)
        order[at], order[other] = order[other], order[at]


def permutation(words: np.ndarray) -> np.ndarray:
    """Fisher and Yates's, from as many uint32."""
    _shuffle(order := np.arange(len(words)), words)
    return order
