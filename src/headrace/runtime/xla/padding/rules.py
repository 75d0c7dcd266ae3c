"""How primitives that compute are padded: elementwise ones, reductions, products and windows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np

from headrace.graph.kernels import Array
from headrace.native.lazy.sizes import Size
from headrace.runtime.xla import fences
from headrace.runtime.xla.padding.rewriting import Padded, Step, arrays_of, resized, rule
from headrace.runtime.xla.transfers import fitted

_ELEMENTWISE = {
    *fences.ROUNDING, *fences.SUMS, "abs", "and", "ceil", "clamp", "clz", "complex", "conj",
    "convert_element_type", "copy", "eq", "floor", "ge", "gt", "imag", "is_finite", "le", "le_to",
    "lt", "lt_to", "eq_to", "max", "min", "ne", "neg", "nextafter", "not", "or", "population_count",
    "real", "reduce_precision", "regularized_incomplete_beta", "rem", "round", "select_n",
    "shift_left", "shift_right_arithmetic", "shift_right_logical", "sign", "stop_gradient", "xor",
    "igamma_grad_a", "mulhi",
} - {"custom_jvp_call"}  # fmt: skip


@rule(*_ELEMENTWISE)
def _elementwise(step: Step, *operands: Padded) -> Array:
    rooms = step.rooms(step.shape)

    def widened(x: Padded) -> Array:
        pairs = zip(x.shape, rooms, strict=False)
        return fitted(x.array, [1 if size == 1 else room for size, room in pairs])

    return step.bind(*map(widened, operands))


@rule("optimization_barrier", "bitcast_convert_type", "transpose", "squeeze", "stack", "unstack")
def _unchanged(step: Step, *operands: Padded) -> Any:
    return step.bind(*arrays_of(operands))


@rule("cholesky", "triangular_solve", "lu", "qr")
def _on_matrices(step: Step, *operands: Padded) -> Any:
    if any(step.is_padded(size) for x in operands for size in x.shape[-2:]):
        raise step.refusal()
    return step.bind(*arrays_of(operands))


@rule("fft")
def _fft(step: Step, x: Padded, *, fft_lengths: Sequence[Any]) -> Array:
    if any(map(step.is_padded, [*fft_lengths, *x.shape[-len(fft_lengths) :]])):
        raise step.refusal()
    return step.bind(x.array, fft_lengths=step.rooms(fft_lengths))


def _neutral(name: str, dtype: Any) -> Any:
    """What changes no result of the reduction that the primitive's name ends with."""
    if name.endswith(("prod", "and")):
        return ~np.zeros((), dtype) if name.endswith("and") else 1
    if not name.endswith(("max", "min", "logsumexp")):
        return 0
    if jnp.issubdtype(dtype, np.integer):
        return np.iinfo(dtype).max if name.endswith("min") else np.iinfo(dtype).min
    if dtype == np.bool_:
        return name.endswith("min")
    return np.inf if name.endswith("min") else -np.inf


@rule(*(f"reduce_{name}" for name in ("sum", "prod", "max", "min", "and", "or", "xor")))
@rule("argmax", "argmin")
def _reduction(step: Step, x: Padded, *, axes: Sequence[int]) -> Array:
    return step.bind(step.masked(x, axes, _neutral(step.name, x.array.dtype)))


@rule("cumsum", "cumprod", "cummax", "cummin", "cumlogsumexp")
def _running(step: Step, x: Padded, *, axis: int) -> Array:
    return step.bind(step.masked(x, [axis], _neutral(step.name, x.array.dtype)))


@rule("top_k")
def _top(step: Step, x: Padded, *, k: Any, axis: int = -1) -> list[Array]:
    """Of equal elements the first are taken, and the padding comes last."""
    array = step.masked(x, [axis % len(x.shape)], _neutral("max", x.array.dtype))
    return step.bind(array, k=min(step.room(k), array.shape[axis]))


@rule("sort")
def _sort(step: Step, *operands: Padded, dimension: int, num_keys: int) -> list[Array]:
    first = operands[0]
    if (mask := step.is_inside(first.array.shape, first.shape, [dimension])) is None:
        return step.bind(*arrays_of(operands))
    return step.bind(~mask, *arrays_of(operands), num_keys=num_keys + 1)[1:]


@rule("dot_general")
def _product(step: Step, a: Padded, b: Padded, *, dimension_numbers: Any) -> Array:
    summed = dimension_numbers[0]
    return step.bind(step.masked(a, summed[0]), step.masked(b, summed[1]))


def _span(size: int, dilation: int) -> int:
    return max((size - 1) * dilation + 1, 0)


def _after(step: Step, count: Any, span: int, stride: int, covered: int) -> int:
    """The padding after `covered` elements that gives a window room for `count` places."""
    return _span(step.room(count), stride) + span - 1 - covered


@rule("conv_general_dilated")
def _convolution(step: Step, x: Padded, filters: Padded) -> Array:
    options = step.parameters
    (batch, *of_x), (_, *of_filters), (_, _, *of_result) = options["dimension_numbers"]
    groups = options["feature_group_count"], options["batch_group_count"]
    grouped = (x.shape[of_x[0]], groups[0]), (x.shape[batch], groups[1])
    if any(type(n) is Size or (n > 1 and step.is_padded(size)) for size, n in grouped):
        raise step.refusal()
    if groups != (1, 1) and step.is_padded(filters.shape[options["dimension_numbers"][1][0]]):
        raise step.refusal()
    array, kernel = step.masked(x, of_x), step.masked(filters, of_filters)
    padding = []
    for index, (axis, across) in enumerate(zip(of_x[1:], of_filters[1:], strict=True)):
        span = _span(kernel.shape[across], options["rhs_dilation"][index])
        low, stride = options["padding"][index][0], options["window_strides"][index]
        covered = low + _span(array.shape[axis], options["lhs_dilation"][index])
        padding.append((low, _after(step, step.shape[of_result[index]], span, stride, covered)))
    return step.bind(array, kernel, padding=tuple(padding))


def _framed(step: Step, x: Padded, counts: Any, fill: Any) -> tuple[Array, Any]:
    """A pooling's input and its padding. `counts` is the shape of its result."""
    options = step.parameters
    window, strides = options["window_dimensions"], options["window_strides"]
    gaps = *options.get("window_dilation", ()), *options.get("base_dilation", ())
    if Size in map(type, [*window, *strides]) or any(gap != 1 for gap in gaps):
        raise step.refusal()
    array, padding = step.masked(x, range(len(x.shape)), fill), []
    for axis, (low, _) in enumerate(options["padding"]):
        needed = _after(step, counts[axis], window[axis], strides[axis], 0)
        if type(low) is Size:
            array, low = step.shifted(array, axis, x.shape[axis], low, needed, fill), 0
        array = resized(array, axis, min(array.shape[axis], max(needed - low, 0)))
        padding.append((low, max(needed - low - array.shape[axis], 0)))
    return array, tuple(padding)


@rule("reduce_window_sum", "reduce_window_max", "reduce_window_min")
def _pooling(step: Step, x: Padded) -> Array:
    array, padding = _framed(step, x, step.shape, _neutral(step.name, x.array.dtype))
    return step.bind(array, padding=padding)


@rule("select_and_scatter_add")
def _to_the_chosen(step: Step, source: Padded, x: Padded) -> Array:
    options = step.parameters
    fill = -np.inf if options["select_prim"].name.startswith("g") else np.inf
    array, padding = _framed(step, x, source.shape, fill)
    results = step.bind(step.masked(source, range(len(x.shape))), array, padding=padding)
    for axis, (low, _) in enumerate(options["padding"]):
        if type(low) is Size:
            count = step.room(x.shape[axis])
            results = step.shifted(results, axis, results.shape[axis], -low, count, 0)
    return results
