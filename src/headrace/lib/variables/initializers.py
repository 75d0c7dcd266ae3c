"""Initializers: callables that build a variable's first value from its shape and dtype."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from math import prod, sqrt
from typing import Any

import numpy as np

from headrace.base import dtypes
from headrace.base.dtypes import DType
from headrace.graph import Tensor, constant
from headrace.ops import array, linalg, math, random

#: The standard deviation of a unit normal that is cut off at two standard deviations.
_TRUNCATED_STDDEV = 0.87962566103423978


def _floating(dtype: Any) -> DType:
    dtype = dtypes.as_dtype(dtype)
    if not dtype.is_floating:
        raise ValueError(f"Expected floating point type, got {dtype.name}.")
    return dtype


def _whole_shape(shape: Any, partition_info: Any) -> list[int]:
    return [int(size) for size in (shape if partition_info is None else partition_info.full_shape)]


def fans(shape: Sequence[int]) -> tuple[int, int]:
    """How many inputs feed each unit of a kernel of this shape, and how many each input feeds."""
    if len(shape) < 2:
        return prod(shape), prod(shape)
    window = prod(shape[:-2])
    return shape[-2] * window, shape[-1] * window


class Initializer:
    """The base of initializers. A subclass defines `__call__`."""

    def __call__(self, shape: Any, dtype: Any = None, partition_info: Any = None) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} must define __call__.")

    def get_config(self) -> dict[str, Any]:
        """The arguments from which `from_config` makes an equal initializer."""
        names = inspect.signature(type(self).__init__).parameters
        config = {name: getattr(self, name) for name in names if hasattr(self, name)}
        return {key: v.name if isinstance(v, DType) else v for key, v in config.items()}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Initializer:
        return cls(**config)


class Zeros(Initializer):
    """All zeros."""

    def __init__(self, dtype: Any = dtypes.float32) -> None:
        self.dtype = dtypes.as_dtype(dtype)

    def __call__(self, shape: Any, dtype: Any = None, partition_info: Any = None) -> Tensor:
        return array.zeros(shape, dtype or self.dtype)


class Ones(Initializer):
    """All ones."""

    def __init__(self, dtype: Any = dtypes.float32) -> None:
        self.dtype = dtypes.as_dtype(dtype)

    def __call__(self, shape: Any, dtype: Any = None, partition_info: Any = None) -> Tensor:
        return array.ones(shape, dtype or self.dtype)


class Constant(Initializer):
    """The given values in row-major order, the last repeated as often as is needed."""

    def __init__(
        self, value: Any = 0, dtype: Any = dtypes.float32, verify_shape: bool = False
    ) -> None:
        if not (np.isscalar(value) or isinstance(value, list | tuple | np.ndarray)):
            raise TypeError(
                f"Invalid type for initial value: {type(value)}. constant_initializer takes a "
                "number, a list or an array; a tensor can be the initializer itself."
            )
        self.value, self.dtype, self._verify_shape = value, dtypes.as_dtype(dtype), verify_shape

    def __call__(
        self,
        shape: Any,
        dtype: Any = None,
        partition_info: Any = None,
        verify_shape: bool | None = None,
    ) -> Tensor:
        verify = self._verify_shape if verify_shape is None else verify_shape
        return constant(self.value, dtype or self.dtype, shape, verify_shape=verify)


class RandomUniform(Initializer):
    """Uniform in [minval, maxval)."""

    def __init__(
        self, minval: Any = 0, maxval: Any = None, seed: Any = None, dtype: Any = dtypes.float32
    ) -> None:
        self.minval, self.maxval, self.seed = minval, maxval, seed
        self.dtype = dtypes.as_dtype(dtype)

    def __call__(self, shape: Any, dtype: Any = None, partition_info: Any = None) -> Tensor:
        dtype = dtype or self.dtype
        return random.random_uniform(shape, self.minval, self.maxval, dtype, self.seed)


class RandomNormal(Initializer):
    """Normally distributed."""

    def __init__(
        self, mean: Any = 0.0, stddev: Any = 1.0, seed: Any = None, dtype: Any = dtypes.float32
    ) -> None:
        self.mean, self.stddev, self.seed, self.dtype = mean, stddev, seed, _floating(dtype)

    def __call__(self, shape: Any, dtype: Any = None, partition_info: Any = None) -> Tensor:
        return random.random_normal(shape, self.mean, self.stddev, dtype or self.dtype, self.seed)


class TruncatedNormal(Initializer):
    """Normal, with values beyond two standard deviations drawn again."""

    def __init__(
        self, mean: Any = 0.0, stddev: Any = 1.0, seed: Any = None, dtype: Any = dtypes.float32
    ) -> None:
        self.mean, self.stddev, self.seed, self.dtype = mean, stddev, seed, _floating(dtype)

    def __call__(self, shape: Any, dtype: Any = None, partition_info: Any = None) -> Tensor:
        dtype = dtype or self.dtype
        return random.truncated_normal(shape, self.mean, self.stddev, dtype, self.seed)


class UniformUnitScaling(Initializer):
    """Uniform, scaled so that a product with the variable keeps its input's variance."""

    def __init__(self, factor: Any = 1.0, seed: Any = None, dtype: Any = dtypes.float32) -> None:
        self.factor, self.seed, self.dtype = factor, seed, _floating(dtype)

    def __call__(self, shape: Any, dtype: Any = None, partition_info: Any = None) -> Tensor:
        inputs = max(1, prod(_whole_shape(shape, partition_info)[:-1]))
        limit = sqrt(3 / inputs) * self.factor
        return random.random_uniform(shape, -limit, limit, dtype or self.dtype, self.seed)


class VarianceScaling(Initializer):
    """Random with variance `scale / n`, where `mode` picks the fan-in, fan-out or their mean."""

    def __init__(
        self,
        scale: float = 1.0,
        mode: str = "fan_in",
        distribution: str = "truncated_normal",
        seed: Any = None,
        dtype: Any = dtypes.float32,
    ) -> None:
        if scale <= 0:
            raise ValueError(f"`scale` must be positive float, not {scale}.")
        if mode not in ("fan_in", "fan_out", "fan_avg"):
            raise ValueError(f"Invalid `mode` argument: {mode!r}. Use fan_in, fan_out or fan_avg.")
        distribution = distribution.lower()
        if distribution not in ("normal", "truncated_normal", "untruncated_normal", "uniform"):
            raise ValueError(
                f"Invalid `distribution` argument: {distribution!r}. Use truncated_normal, "
                "untruncated_normal or uniform."
            )
        self.scale, self.mode, self.distribution = scale, mode, distribution
        self.seed, self.dtype = seed, _floating(dtype)

    def __call__(self, shape: Any, dtype: Any = None, partition_info: Any = None) -> Tensor:
        dtype = dtype or self.dtype
        fan_in, fan_out = fans(_whole_shape(shape, partition_info))
        fan = {"fan_in": fan_in, "fan_out": fan_out}.get(self.mode, (fan_in + fan_out) / 2)
        variance = self.scale / max(1, fan)
        if self.distribution == "uniform":
            limit = sqrt(3 * variance)
            return random.random_uniform(shape, -limit, limit, dtype, self.seed)
        if self.distribution == "untruncated_normal":
            return random.random_normal(shape, 0.0, sqrt(variance), dtype, self.seed)
        stddev = sqrt(variance) / _TRUNCATED_STDDEV
        return random.truncated_normal(shape, 0.0, stddev, dtype, self.seed)


class GlorotUniform(VarianceScaling):
    """Uniform with variance 2 / (fan-in + fan-out): the default of `get_variable`."""

    def __init__(self, seed: Any = None, dtype: Any = dtypes.float32) -> None:
        super().__init__(1.0, "fan_avg", "uniform", seed, dtype)


class GlorotNormal(VarianceScaling):
    """Truncated normal with variance 2 / (fan-in + fan-out)."""

    def __init__(self, seed: Any = None, dtype: Any = dtypes.float32) -> None:
        super().__init__(1.0, "fan_avg", "truncated_normal", seed, dtype)


def he_normal(seed: Any = None) -> VarianceScaling:
    """Truncated normal with variance 2 / fan-in."""
    return VarianceScaling(2.0, seed=seed)


def he_uniform(seed: Any = None) -> VarianceScaling:
    """Uniform with variance 2 / fan-in."""
    return VarianceScaling(2.0, distribution="uniform", seed=seed)


def lecun_normal(seed: Any = None) -> VarianceScaling:
    """Truncated normal with variance 1 / fan-in."""
    return VarianceScaling(seed=seed)


def lecun_uniform(seed: Any = None) -> VarianceScaling:
    """Uniform with variance 1 / fan-in."""
    return VarianceScaling(distribution="uniform", seed=seed)


class Orthogonal(Initializer):
    """`gain` times a random orthogonal matrix, whose rows are all axes but the last."""

    def __init__(self, gain: Any = 1.0, seed: Any = None, dtype: Any = dtypes.float32) -> None:
        self.gain, self.seed, self.dtype = gain, seed, _floating(dtype)

    def __call__(self, shape: Any, dtype: Any = None, partition_info: Any = None) -> Tensor:
        *leading, columns = sizes = _whole_shape(shape, None) or [1]
        if not leading:
            raise ValueError("The tensor to initialize must be at least two-dimensional")
        rows = prod(leading)
        tall = [max(rows, columns), min(rows, columns)]
        q, r = linalg.qr(random.random_normal(tall, dtype=dtype or self.dtype, seed=self.seed))
        q = q * math.sign(linalg.diag_part(r))  # QR alone favours some signs
        return self.gain * array.reshape(array.transpose(q) if rows < columns else q, sizes)


class Identity(Initializer):
    """`gain` times the identity matrix."""

    def __init__(self, gain: Any = 1.0, dtype: Any = dtypes.float32) -> None:
        self.gain, self.dtype = gain, _floating(dtype)

    def __call__(self, shape: Any, dtype: Any = None, partition_info: Any = None) -> Tensor:
        whole = _whole_shape(shape, partition_info)
        if len(whole) != 2:
            raise ValueError("Identity matrix initializer can only be used for 2D matrices.")
        matrix = linalg.eye(whole[0], whole[1], dtype=dtype or self.dtype)
        if partition_info is not None:
            matrix = array.slice(matrix, partition_info.var_offset, shape)
        return self.gain * matrix


ZEROS, ONES = Zeros(), Ones()
#: Those that Keras knows by name, and with these defaults.
NAMED = (
    Constant, GlorotNormal, GlorotUniform, Identity, Ones, Orthogonal, UniformUnitScaling,
    VarianceScaling, Zeros, he_normal, he_uniform, lecun_normal, lecun_uniform,
)  # fmt: skip
