"""Learning rates as functions of the global step."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from math import pi
from typing import Any

from headrace.base import dtypes
from headrace.graph import Tensor, convert_to_tensor, name_scope
from headrace.ops import array, basics, math, random

__all__ = [
    "cosine_decay", "cosine_decay_restarts", "exponential_decay", "inverse_time_decay",
    "linear_cosine_decay", "natural_exp_decay", "noisy_linear_cosine_decay", "piecewise_constant",
    "piecewise_constant_decay", "polynomial_decay",
]  # fmt: skip


@contextlib.contextmanager
def _schedule(
    name: str | None, default_name: str, learning_rate: Any, global_step: Any, *settings: Any
) -> Iterator[tuple[str, list[Tensor]]]:
    """Opens the scope. Gives its name, and the other arguments in the learning rate's dtype."""
    if global_step is None:
        raise ValueError(
            f"global_step is required for {default_name}: tf.train.get_or_create_global_step() "
            "gives one."
        )
    with name_scope(name, default_name, [learning_rate, global_step, *settings]) as scope:
        rate = convert_to_tensor(learning_rate, name="initial_learning_rate")
        others = [math.cast(value, rate.dtype.base_dtype) for value in (global_step, *settings)]
        yield scope, [rate, *others]


def _periods(step: Tensor, length: Tensor, staircase: bool) -> Tensor:
    return math.floor(step / length) if staircase else step / length


def _half_cosine(fraction: Tensor) -> Tensor:
    """Falls from 1 to 0 as `fraction` goes from 0 to 1."""
    return 0.5 * (1.0 + math.cos(pi * fraction))


def exponential_decay(
    learning_rate: Any,
    global_step: Any,
    decay_steps: Any,
    decay_rate: Any,
    staircase: bool = False,
    name: str | None = None,
) -> Tensor:
    """The rate times `decay_rate` every `decay_steps`: smoothly, or in jumps with `staircase`."""
    arguments = learning_rate, global_step, decay_steps, decay_rate
    with _schedule(name, "ExponentialDecay", *arguments) as (scope, (rate, step, length, decay)):
        return math.multiply(rate, decay ** _periods(step, length, staircase), name=scope)


def natural_exp_decay(
    learning_rate: Any,
    global_step: Any,
    decay_steps: Any,
    decay_rate: Any,
    staircase: bool = False,
    name: str | None = None,
) -> Tensor:
    """`learning_rate * exp(-decay_rate * global_step / decay_steps)`."""
    factor = math.exp(math.negative(decay_rate))
    return exponential_decay(learning_rate, global_step, decay_steps, factor, staircase, name)


def inverse_time_decay(
    learning_rate: Any,
    global_step: Any,
    decay_steps: Any,
    decay_rate: Any,
    staircase: bool = False,
    name: str | None = None,
) -> Tensor:
    """`learning_rate / (1 + decay_rate * global_step / decay_steps)`."""
    arguments = learning_rate, global_step, decay_steps, decay_rate
    with _schedule(name, "InverseTimeDecay", *arguments) as (scope, (rate, step, length, decay)):
        return math.div(rate, 1 + decay * _periods(step, length, staircase), name=scope)


def polynomial_decay(
    learning_rate: Any,
    global_step: Any,
    decay_steps: Any,
    end_learning_rate: Any = 0.0001,
    power: Any = 1.0,
    cycle: bool = False,
    name: str | None = None,
) -> Tensor:
    """Falls to `end_learning_rate` at `decay_steps`; with `cycle`, at each multiple of it."""
    arguments = learning_rate, global_step, decay_steps, end_learning_rate, power
    with _schedule(name, "PolynomialDecay", *arguments) as (scope, values):
        rate, step, length, end, power = values
        if cycle:
            length = length * math.maximum(math.ceil(step / length), 1)
        left = 1 - math.minimum(step, length) / length
        return math.add((rate - end) * left**power, end, name=scope)


def cosine_decay(
    learning_rate: Any,
    global_step: Any,
    decay_steps: Any,
    alpha: Any = 0.0,
    name: str | None = None,
) -> Tensor:
    """Falls along half a cosine, to `alpha` times the rate at `decay_steps`."""
    arguments = learning_rate, global_step, decay_steps
    with _schedule(name, "CosineDecay", *arguments) as (_, (rate, step, length)):
        wave = _half_cosine(math.minimum(step, length) / length)
        return math.multiply(rate, (1 - alpha) * wave + alpha)


def cosine_decay_restarts(
    learning_rate: Any,
    global_step: Any,
    first_decay_steps: Any,
    t_mul: Any = 2.0,
    m_mul: Any = 1.0,
    alpha: Any = 0.0,
    name: str | None = None,
) -> Tensor:
    """Cosine decay over and over, each time `t_mul` times as long and `m_mul` times as high."""
    arguments = learning_rate, global_step, first_decay_steps, t_mul, m_mul, alpha
    with _schedule(name, "SGDRDecay", *arguments) as (scope, values):
        rate, step, length, growth, height, alpha = values
        elapsed = step / length
        even = math.equal(growth, 1)
        # The periods sum as a geometric series, unless they are all alike.
        geometric = math.log(1 - elapsed * (1 - growth)) / math.log(growth)
        restarts = math.floor(array.where(even, elapsed, geometric))
        stretch = growth**restarts
        start = array.where(even, restarts, (1 - stretch) / (1 - growth))
        wave = height**restarts * _half_cosine((elapsed - start) / stretch)
        return math.multiply(rate, (1 - alpha) * wave + alpha, name=scope)


def _linear_cosine(step: Tensor, length: Tensor, periods: Tensor, offset: Tensor) -> Tensor:
    step = math.minimum(step, length)
    return (offset + (length - step) / length) * _half_cosine(2 * periods * step / length)


def linear_cosine_decay(
    learning_rate: Any,
    global_step: Any,
    decay_steps: Any,
    num_periods: Any = 0.5,
    alpha: Any = 0.0,
    beta: Any = 0.001,
    name: str | None = None,
) -> Tensor:
    """The rate times `(alpha + a falling line) * a cosine wave + beta`."""
    arguments = learning_rate, global_step, decay_steps, num_periods, alpha, beta
    with _schedule(name, "LinearCosineDecay", *arguments) as (scope, values):
        rate, step, length, periods, alpha, beta = values
        return math.multiply(rate, _linear_cosine(step, length, periods, alpha) + beta, name=scope)


def noisy_linear_cosine_decay(
    learning_rate: Any,
    global_step: Any,
    decay_steps: Any,
    initial_variance: Any = 1.0,
    variance_decay: Any = 0.55,
    num_periods: Any = 0.5,
    alpha: Any = 0.0,
    beta: Any = 0.001,
    name: str | None = None,
) -> Tensor:
    """`linear_cosine_decay`, with fading Gaussian noise added to the line."""
    arguments = decay_steps, initial_variance, variance_decay, num_periods, alpha, beta
    schedule = _schedule(name, "NoisyLinearCosineDecay", learning_rate, global_step, *arguments)
    with schedule as (scope, (rate, step, length, variance, fade, periods, alpha, beta)):
        spread = math.sqrt(variance / (1 + math.minimum(step, length)) ** fade)
        noise = random.random_normal(array.shape(step), stddev=spread, dtype=step.dtype.base_dtype)
        factor = _linear_cosine(step, length, periods, alpha + noise) + beta
        return math.multiply(rate, factor, name=scope)


def piecewise_constant(
    x: Any, boundaries: Sequence[Any], values: Sequence[Any], name: str | None = None
) -> Tensor:
    """`values[i]` for the first `i` with `x <= boundaries[i]`, and past them all the last value."""
    if len(boundaries) != len(values) - 1:
        raise ValueError(
            "The length of boundaries should be 1 less than the length of values, but they are "
            f"{len(boundaries)} and {len(values)}."
        )
    with name_scope(name, "PiecewiseConstant", [x, *boundaries, *values]) as scope:
        x = convert_to_tensor(x)
        rates = [convert_to_tensor(value) for value in values]
        if len(kinds := {rate.dtype.base_dtype.name for rate in rates}) > 1:
            raise ValueError(f"Values must have elements all with the same dtype: {sorted(kinds)}.")
        result = rates.pop()
        for boundary, rate in reversed(list(zip(boundaries, rates, strict=True))):
            result = array.where(x <= _boundary(boundary, x), rate, result)
        return basics.identity(result, name=scope)


piecewise_constant_decay = piecewise_constant


def _boundary(value: Any, x: Tensor) -> Tensor:
    boundary = convert_to_tensor(value)
    found, wanted = boundary.dtype.base_dtype, x.dtype.base_dtype
    if found is not wanted and (found, wanted) != (dtypes.int32, dtypes.int64):
        raise ValueError(
            f"Boundaries ({found.name}) must have the same dtype as x ({wanted.name})."
        )
    return math.cast(boundary, wanted)
