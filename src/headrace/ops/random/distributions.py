"""Uniform, normal and categorical draws, both stateful and from a seed tensor."""

from __future__ import annotations

import math as pymath
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from headrace.base import dtypes
from headrace.base.dtypes import DType
from headrace.graph import (
    Array,
    Dims,
    Fact,
    Namespace,
    Op,
    Ref,
    Tensor,
    as_dims,
    convert_to_tensor,
    dims,
    name_scope,
)
from headrace.graph.batching import Site, led_by
from headrace.graph.evaluation import SMALL
from headrace.graph.kernels import NUMPY
from headrace.ops import math
from headrace.ops.common import known_int
from headrace.ops.random import sampling
from headrace.ops.random.philox import (
    BLOCKS_PER_VALUE,
    Runs,
    Stream,
    from_seed,
    initial_state,
    is_seeded,
    reserve,
)
from headrace.ops.random.seeds import SEED_ATTRS, seed_attrs

_SEED_TYPE = "Tseed: indices = int64"


def requested_dims(shape: Fact) -> Dims:
    """The shape that a random op's `shape` input asks for."""
    dims.with_rank(shape.dims, 1)
    sizes = as_dims(shape)
    if sizes is None or all(size is None or size >= 0 for size in sizes):
        return sizes
    if isinstance(shape, Tensor):  # it is an error only if it runs
        return tuple(None if size is None or size < 0 else size for size in sizes)
    raise ValueError(
        f"Dimensions must be >= 0, but the shape is {dims.show(sizes)}. A size that is only "
        "known at run time comes from tf.shape(x)"
    )


def shape_tensor(shape: Any) -> Tensor:
    empty = isinstance(shape, list | tuple) and not shape
    return convert_to_tensor(shape, dtypes.int32 if empty else None, name="shape")


def _seeded_dims(shape: Fact, seed: Fact) -> Dims:
    _check_seed(seed)
    return requested_dims(shape)


def _check_seed(seed: Fact) -> None:
    if dims.with_rank(seed.dims, 1, "The seed")[0] not in (None, 2):
        raise ValueError(f"seed must have shape [2], not {dims.show(seed.dims)}")


def _size(shape: Array) -> int:
    return pymath.prod(shape.tolist())


def _batched_draw(site: Site, shape: Array, *bounds: Array) -> Array:
    """Without a seed, any numbers will do."""
    return NotImplemented if is_seeded(site.op) else site.kernel(led_by(site.size, shape), *bounds)


def _batched_runs(
    site: Site, shape: Array, *bounds: Array, sample: Callable[..., Array] | None = None
) -> Array:
    """The rule of an op that reads its blocks in order: floats by `sample`, or integers."""
    count, dtype = _size(shape), site.op.outputs[0].dtype.numpy
    if not is_seeded(site.op) or not 0 < count <= SMALL:
        return _batched_draw(site, shape, *bounds)
    width, stride = sampling.per_block(dtype), BLOCKS_PER_VALUE * count
    first, used = reserve(NUMPY, site.state, site.size * stride), -(-count // width)
    runs = Runs(NUMPY, first.key, first.series, first.start, used, stride)
    total = site.size * used * width
    values = sample(runs, total, dtype) if sample else _integers(runs, np.array([total]), *bounds)
    return values.reshape(site.size, -1)[:, :count].reshape(site.size, *shape.tolist())


def _float_ops(
    stateful_name: str, stateless_name: str, sample: Callable[[Stream, int, Any], Array]
) -> tuple[Op, Op]:
    stateful = Op(
        f"{stateful_name}(shape: T, *, {SEED_ATTRS}, dtype: floats, T: indices) -> output: dtype",
        static=["shape"],
    ).no_gradient()
    stateful.shape(requested_dims)
    stateful.state(initial_state)
    skips_values = sample is sampling.truncated_normal
    stateful.batched(_batched_draw if skips_values else partial(_batched_runs, sample=sample))

    @stateful.kernel
    def draw(xp: Namespace, shape: Array, *, dtype: DType, state: Ref) -> Array:
        stream = reserve(xp, state, BLOCKS_PER_VALUE * _size(shape))
        return sample(stream, _size(shape), dtype.numpy).reshape(shape.tolist())

    stateless = Op(
        f"{stateless_name}(shape: T, seed: Tseed, *, dtype: floats = float32,"
        f" T: indices = int32, {_SEED_TYPE}) -> output: dtype",
        static=["shape"],
    ).no_gradient()
    stateless.shape(_seeded_dims)

    @stateless.kernel
    def derive(xp: Namespace, shape: Array, seed: Array, *, dtype: DType) -> Array:
        return sample(from_seed(xp, seed), _size(shape), dtype.numpy).reshape(shape.tolist())

    return stateful, stateless


RandomUniform, StatelessRandomUniform = _float_ops(
    "RandomUniform", "StatelessRandomUniform", sampling.uniform
)
RandomStandardNormal, StatelessRandomNormal = _float_ops(
    "RandomStandardNormal", "StatelessRandomNormal", sampling.normal
)
TruncatedNormal, StatelessTruncatedNormal = _float_ops(
    "TruncatedNormal", "StatelessTruncatedNormal", sampling.truncated_normal
)

RandomUniformInt = Op(
    f"RandomUniformInt(shape: T, minval: Tout, maxval: Tout, *, {SEED_ATTRS}, Tout: indices,"
    " T: indices) -> output: Tout",
    static=["shape"],
    shared=["minval", "maxval"],
)
RandomUniformInt.state(initial_state)
RandomUniformInt.batched(_batched_runs)
StatelessRandomUniformInt = Op(
    "StatelessRandomUniformInt(shape: T, seed: Tseed, minval: dtype, maxval: dtype, *,"
    f" dtype: indices, T: indices, {_SEED_TYPE}) -> output: dtype",
    static=["shape"],
)


@RandomUniformInt.shape
def _integers_shape(shape: Fact, minval: Fact, maxval: Fact) -> Dims:
    dims.with_rank(minval.dims, 0, "minval")
    dims.with_rank(maxval.dims, 0, "maxval")
    return requested_dims(shape)


@StatelessRandomUniformInt.shape
def _seeded_integers_shape(shape: Fact, seed: Fact, minval: Fact, maxval: Fact) -> Dims:
    _check_seed(seed)
    return _integers_shape(shape, minval, maxval)


@RandomUniformInt.kernel
def _draw_integers(xp: Namespace, shape: Array, low: Array, high: Array, *, state: Ref) -> Array:
    return _integers(reserve(xp, state, BLOCKS_PER_VALUE * _size(shape)), shape, low, high)


@StatelessRandomUniformInt.kernel
def _derive_integers(xp: Namespace, shape: Array, seed: Array, low: Array, high: Array) -> Array:
    return _integers(from_seed(xp, seed), shape, low, high)


def _integers(stream: Stream, shape: Array, low: Array, high: Array) -> Array:
    if _size(shape):
        stream.xp.check(low < high, "Need minval < maxval, got {} >= {}".format, low, high)
    return sampling.integers(stream, _size(shape), low, high).reshape(shape.tolist())


def _uniform_bounds(minval: Any, maxval: Any, dtype: Any) -> tuple[Tensor, Tensor]:
    dtype = dtypes.as_dtype(dtype).base_dtype
    if not dtype.is_floating and dtype not in (dtypes.int32, dtypes.int64):
        raise ValueError(f"Invalid dtype {dtype!r}: uniform values are floats, int32 or int64.")
    if maxval is None and dtype.is_integer:
        raise ValueError(f"Must specify maxval for integer dtype {dtype!r}")
    low = convert_to_tensor(minval, dtype, name="min")
    return low, convert_to_tensor(1 if maxval is None else maxval, dtype, name="max")


def random_uniform(
    shape: Any,
    minval: Any = 0,
    maxval: Any = None,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Values spread evenly over [minval, maxval). For floats, `maxval` is 1 unless given."""
    with name_scope(name, "random_uniform", [shape, minval, maxval]) as scope:
        shape = shape_tensor(shape)
        low, high = _uniform_bounds(minval, maxval, dtype)
        if low.dtype.is_integer:
            return RandomUniformInt(shape, low, high, **seed_attrs(seed), name=scope)
        unit = RandomUniform(shape, dtype=dtype, **seed_attrs(seed))
        return math.add(unit * (high - low), low, name=scope)


def stateless_uniform(
    shape: Any,
    seed: Any,
    minval: Any = 0,
    maxval: Any = None,
    dtype: Any = dtypes.float32,
    name: str | None = None,
) -> Tensor:
    """`random_uniform` as a pure function of `seed`, a pair of integers."""
    with name_scope(name, "stateless_random_uniform", [shape, seed, minval, maxval]) as scope:
        shape = shape_tensor(shape)
        low, high = _uniform_bounds(minval, maxval, dtype)
        if low.dtype.is_integer:
            return StatelessRandomUniformInt(shape, seed, low, high, name=scope)
        unit = StatelessRandomUniform(shape, seed, dtype=dtype)
        return math.add(unit * (high - low), low, name=scope)


def _scaled(
    op: Op, shape: Any, seed: Any, mean: Any, stddev: Any, dtype: Any, name: str | None
) -> Tensor:
    with name_scope(name, values=[shape, mean, stddev]) as scope:
        shape = shape_tensor(shape)
        mean = convert_to_tensor(mean, dtype, name="mean")
        stddev = convert_to_tensor(stddev, dtype, name="stddev")
        if op.stateful:
            unit = op(shape, dtype=dtype, **seed_attrs(seed))
        else:
            unit = op(shape, seed, dtype=dtype)
        return math.add(unit * stddev, mean, name=scope)


def random_normal(
    shape: Any,
    mean: Any = 0.0,
    stddev: Any = 1.0,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Normally distributed values."""
    return _scaled(RandomStandardNormal, shape, seed, mean, stddev, dtype, name or "random_normal")


def truncated_normal(
    shape: Any,
    mean: Any = 0.0,
    stddev: Any = 1.0,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Normal values, drawn again wherever they fall two deviations or more from the mean."""
    return _scaled(TruncatedNormal, shape, seed, mean, stddev, dtype, name or "truncated_normal")


def stateless_normal(
    shape: Any,
    seed: Any,
    mean: Any = 0.0,
    stddev: Any = 1.0,
    dtype: Any = dtypes.float32,
    name: str | None = None,
) -> Tensor:
    """`random_normal` as a pure function of `seed`, a pair of integers."""
    name = name or "stateless_random_normal"
    return _scaled(StatelessRandomNormal, shape, seed, mean, stddev, dtype, name)


def stateless_truncated_normal(
    shape: Any,
    seed: Any,
    mean: Any = 0.0,
    stddev: Any = 1.0,
    dtype: Any = dtypes.float32,
    name: str | None = None,
) -> Tensor:
    """`truncated_normal` as a pure function of `seed`, a pair of integers."""
    name = name or "stateless_truncated_normal"
    return _scaled(StatelessTruncatedNormal, shape, seed, mean, stddev, dtype, name)


Multinomial = Op(
    f"Multinomial(logits: T, num_samples: int32, *, {SEED_ATTRS}, T: reals,"
    " output_dtype: indices = int64) -> output: output_dtype",
    static=["num_samples"],
).no_gradient()
Multinomial.state(initial_state)
StatelessMultinomial = Op(
    f"StatelessMultinomial(logits: T, num_samples: int32, seed: Tseed, *, T: reals, {_SEED_TYPE},"
    " output_dtype: indices = int64) -> output: output_dtype",
    static=["num_samples"],
).no_gradient()


@Multinomial.shape
def _classes_shape(logits: Fact, num_samples: Fact) -> Dims:
    rows, classes = dims.with_rank(logits.dims, 2)
    samples = known_int(num_samples, "num_samples")
    if samples is not None and samples < 0:
        raise ValueError(f"num_samples should be nonnegative, got {samples}")
    if rows and samples and classes == 0:
        raise ValueError("num_classes should be positive, got 0")
    return rows, samples


@StatelessMultinomial.shape
def _seeded_classes_shape(logits: Fact, num_samples: Fact, seed: Fact) -> Dims:
    _check_seed(seed)
    return _classes_shape(logits, num_samples)


@Multinomial.kernel
def _draw_classes(xp: Namespace, logits: Array, num_samples: Array, *, state: Ref) -> Array:
    # The stride between runs is TensorFlow's, so that later runs give its numbers too.
    per_row = -(-int(num_samples) // 4) * 8
    stream = reserve(xp, state, BLOCKS_PER_VALUE * logits.shape[0] * per_row)
    return sampling.categorical(stream, logits, int(num_samples))


@StatelessMultinomial.kernel
def _derive_classes(xp: Namespace, logits: Array, num_samples: Array, seed: Array) -> Array:
    return sampling.categorical(from_seed(xp, seed), logits, int(num_samples))


def categorical(
    logits: Any,
    num_samples: Any,
    dtype: Any = None,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """For each row of unnormalised log-probabilities, `num_samples` class numbers."""
    with name_scope(name, "categorical", [logits]):
        logits = convert_to_tensor(logits, name="logits")
        return Multinomial(logits, num_samples, output_dtype=dtype, **seed_attrs(seed))


def multinomial(
    logits: Any,
    num_samples: Any,
    seed: int | None = None,
    name: str | None = None,
    output_dtype: Any = None,
) -> Tensor:
    """`categorical`, under its earlier name."""
    return categorical(logits, num_samples, output_dtype, seed, name or "multinomial")


def stateless_categorical(
    logits: Any, num_samples: Any, seed: Any, dtype: Any = dtypes.int64, name: str | None = None
) -> Tensor:
    """`categorical` as a pure function of `seed`, a pair of integers."""
    with name_scope(name, "stateless_categorical", [logits, seed]):
        logits = convert_to_tensor(logits, name="logits")
        return StatelessMultinomial(logits, num_samples, seed, output_dtype=dtype)


def stateless_multinomial(
    logits: Any,
    num_samples: Any,
    seed: Any,
    output_dtype: Any = dtypes.int64,
    name: str | None = None,
) -> Tensor:
    """`stateless_categorical`, under its earlier name."""
    name = name or "stateless_multinomial"
    return stateless_categorical(logits, num_samples, seed, output_dtype, name)
