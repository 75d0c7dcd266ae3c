"""Gamma and Poisson draws, by rejection. Each value reads on from a block of its own."""

from __future__ import annotations

import math as pymath
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from headrace.base import dtypes
from headrace.graph import (
    Array,
    Dims,
    Fact,
    Namespace,
    Op,
    Operation,
    Ref,
    Tensor,
    convert_to_tensor,
    dims,
    name_scope,
)
from headrace.native import draws
from headrace.ops import array, math
from headrace.ops.random.distributions import requested_dims, shape_tensor
from headrace.ops.random.philox import BLOCKS_PER_VALUE, Stream, initial_state, reserve, retry
from headrace.ops.random.sampling import normals_of, uniforms_of
from headrace.ops.random.seeds import SEED_ATTRS, seed_attrs

_FLOATS = "float16 | float32 | float64"

RandomGamma = Op(
    f"RandomGamma(shape: S, alpha: T, *, {SEED_ATTRS}, S: indices, T: {_FLOATS}) -> output: T",
    static=["shape"],
)
RandomPoissonV2 = Op(
    f"RandomPoissonV2(shape: S, rate: R, *, {SEED_ATTRS}, S: indices,"
    f" R: {_FLOATS} | indices = float64, dtype: {_FLOATS} | indices = int64) -> output: dtype",
    static=["shape"],
)


def _samples_shape(shape: Fact, parameters: Fact) -> Dims:
    leading = requested_dims(shape)
    return None if leading is None or parameters.dims is None else leading + parameters.dims


def _sampler(op: Op) -> Callable[[Callable[[Stream, Array, Array], Array]], None]:
    """Makes `sample(stream, first_blocks, parameters)`, a function of vectors, the op's kernel."""

    def register(sample: Callable[[Stream, Array, Array], Array]) -> None:
        op.shape(_samples_shape)
        op.state(initial_state)

        @op.kernel
        def draw(xp: Namespace, shape: Array, parameters: Array, *, state: Ref) -> Array:
            each = pymath.prod(shape.tolist())
            stream = reserve(xp, state, BLOCKS_PER_VALUE * each * parameters.size)
            blocks = xp.arange(each * parameters.size, dtype=np.uint64) * BLOCKS_PER_VALUE
            values = sample(stream, blocks, xp.repeat(xp.ravel(parameters), each))
            by_parameter = values.reshape(parameters.size, each)
            return by_parameter.T.reshape((*shape.tolist(), *parameters.shape))

    return register


def _take(
    xp: Namespace, pair: Sequence[Array], at: Array, spare: Array, wanted: Array = True
) -> tuple[Array, Array, Array]:
    """A value, the next block number and the new spare, which is NaN when there is none.

    A block gives a `pair` of doubles. The second is used at once, and the first kept as a spare.
    """
    fresh = xp.isnan(spare)
    value, left = xp.where(fresh, pair[1], spare), xp.where(fresh, pair[0], np.nan)
    return value, at + (fresh & wanted).astype(np.uint64), xp.where(wanted, left, spare)


@_sampler(RandomGamma)
def _gamma(stream: Stream, first: Array, alpha: Array) -> Array:
    """Marsaglia and Tsang, "A simple method for generating gamma variables" (2000)."""
    xp, alpha = stream.xp, alpha.astype(np.float64)
    if stream.is_native(4 * alpha.size):
        return draws.drawn(draws.gamma, stream.packed, first, alpha)

    def uniforms(at: Array) -> list[Array]:
        return uniforms_of(stream.blocks(at), np.float64)

    def attempt(_: Array, at: Array, normal: Array, uniform: Array, d: Array) -> list[Array]:
        x, at, normal = _take(xp, normals_of(xp, stream.blocks(at), np.float64), at, normal)
        v = (1 + x / xp.sqrt(9 * d)) ** 3
        u, at, uniform = _take(xp, uniforms(at), at, uniform, v > 0)
        accepted = (v > 0) & (xp.log(u) < x * x / 2 + d * (1 - v + xp.log(v)))
        return [xp.where(accepted, d * v, -1.0), at, normal, uniform, d]

    none = xp.full_like(alpha, np.nan)
    unsampled = xp.where((alpha > 0) & xp.isfinite(alpha), -1.0, xp.maximum(alpha, 0))
    start = [unsampled, first, none, none, xp.where(alpha < 1, alpha + 1, alpha) - 1 / 3]
    value, at, _, spare, _ = retry(xp, lambda value, *_: value < 0, attempt, start)
    shrink = _take(xp, uniforms(at), at, spare)[0] ** (1 / alpha)
    exponential = -xp.log1p(-uniforms(first)[1])
    value = xp.where((alpha > 0) & (alpha < 1), value * shrink, value)
    return xp.where(alpha == 1, exponential, value)


RandomGammaGrad = Op("RandomGammaGrad(alpha: T, sample: T, *, T: float32 | float64) -> output: T")
RandomGammaGrad.shape(lambda alpha, sample: dims.broadcast(alpha.dims, sample.dims))


@RandomGammaGrad.kernel
def _sample_slope(xp: Namespace, alpha: Array, sample: Array) -> Array:
    """How a sample moves with alpha at a fixed quantile: -(dF/dalpha) / density.

    SciPy lacks that derivative, so it is a five-point difference of the log of the nearer tail.
    """
    alpha, x = xp.broadcast_arrays(alpha.astype(np.float64), sample.astype(np.float64))
    step, upper = 2e-3 * xp.minimum(alpha, xp.sqrt(alpha)), x > alpha
    near = xp.stack([alpha + k * step for k in range(-2, 3)])
    tail = xp.log(xp.where(upper, xp.special.gammaincc(near, x), xp.special.gammainc(near, x)))
    slope = (tail[0] - tail[4] + 8 * (tail[3] - tail[1])) / (12 * step)
    log_density = (alpha - 1) * xp.log(x) - x - xp.special.gammaln(alpha)
    return xp.where(x == 0, 0, xp.where(upper, slope, -slope) * xp.exp(tail[2] - log_density))


@RandomGamma.gradient
def _gamma_gradient(op: Operation, grad: Tensor) -> tuple[None, Tensor]:
    shape, alpha = op.inputs
    slopes = RandomGammaGrad(alpha, op.outputs[0])
    return None, math.reduce_sum(slopes * grad, math.range(array.size(shape)))


def random_gamma(
    shape: Any,
    alpha: Any,
    beta: Any = None,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """`shape` samples of each gamma distribution with concentration `alpha` and rate `beta`."""
    with name_scope(name, "random_gamma", [shape, alpha, beta]):
        shape = convert_to_tensor(shape, dtypes.int32, name="shape")
        alpha = convert_to_tensor(alpha, dtype, name="alpha")
        beta = convert_to_tensor(1 if beta is None else beta, dtype, name="beta")
        unit = RandomGamma(shape, alpha + array.zeros_like(beta), **seed_attrs(seed))
        return math.maximum(np.finfo(alpha.dtype.numpy).tiny, unit / beta)


@_sampler(RandomPoissonV2)
def _poisson(stream: Stream, first: Array, rate: Array) -> Array:
    """Knuth's product of uniforms for rates under 10, and transformed rejection for the rest."""
    xp = stream.xp
    working = np.float32 if rate.dtype in (np.float16, np.float32) else np.float64
    rate = rate.astype(working)
    if stream.is_native(4 * rate.size):
        return draws.drawn(draws.poisson, stream.packed, first, rate)

    def attempt(done: Array, at: Array, count: Array, product: Array, rate: Array) -> list[Array]:
        uniforms = uniforms_of(stream.blocks(at), working)[::-1]
        small, floor = rate < 10, xp.exp(-rate)
        for u in uniforms:
            product = product * u
            done = done | (small & (product <= floor))
            count = xp.where(done, count, count + 1)
        for u, v in zip(uniforms[::2], uniforms[1::2], strict=True):
            proposal, accepted = _propose_count(xp, rate, u - 0.5, v)
            count, done = xp.where(small | done, count, proposal), done | (accepted & ~small)
        return [done, at + np.uint64(1), count, product, rate]

    settled = ~((rate > 0) & xp.isfinite(rate))
    start = [settled, first, xp.where(settled, xp.maximum(rate, 0), 0), xp.ones_like(rate), rate]
    return retry(xp, lambda done, *_: ~done, attempt, start)[2]


def _propose_count(xp: Namespace, rate: Array, u: Array, v: Array) -> tuple[Array, Array]:
    """Hörmann, "The transformed rejection method for generating Poisson variables" (1993)."""
    b = 0.931 + 2.53 * xp.sqrt(rate)
    a = -0.059 + 0.02483 * b
    margin = 0.5 - xp.abs(u)
    k = xp.floor((2 * a / margin + b) * u + rate + 0.43)
    certain = (margin >= 0.07) & (v <= 0.9277 - 3.6224 / (b - 2))
    possible = (k >= 0) & ((margin >= 0.013) | (v <= margin))
    log_hat = xp.log(v * (1.1239 + 1.1328 / (b - 3.4)) / (a / (margin * margin) + b))
    log_mass = k * xp.log(rate) - rate - xp.special.gammaln(k + 1)
    return k, certain | (possible & (log_hat <= log_mass))


def random_poisson(
    lam: Any,
    shape: Any,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """`shape` samples of each Poisson distribution with a rate in `lam`."""
    with name_scope(name, "random_poisson", [lam, shape]):
        return RandomPoissonV2(shape_tensor(shape), lam, dtype=dtype, **seed_attrs(seed))
