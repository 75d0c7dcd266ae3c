"""Discrete Fourier transforms over the last one, two or three axes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from headrace.base import arithmetic, dtypes
from headrace.graph import (
    Array,
    Dims,
    Fact,
    Namespace,
    Op,
    Operation,
    Tensor,
    convert_to_tensor,
    dims,
    lowerable,
    name_scope,
)
from headrace.native import pool
from headrace.ops import array, math
from headrace.ops.array.shapes import requested_dims
from headrace.ops.common import named

_SUFFIXES = {1: "", 2: "2D", 3: "3D"}
# In elements.
_WORTH_IMPORTING, _WORTH_CALLING = 1 << 17, 1 << 11
_transformed_so_far = 0


def _axes(rank: int) -> tuple[int, ...]:
    return tuple(range(-rank, 0))


@lowerable
def _transformed(xp: Namespace, function: str, x: Array, lengths: Any, rank: int) -> Array:
    return getattr(xp.fft, function)(x, lengths, _axes(rank))


@_transformed.on("numpy")
def _many_at_once(xp: Namespace, function: str, x: Array, lengths: Any, rank: int) -> Array:
    """SciPy's takes several rows to a vector, and several threads, but is slow to import."""
    global _transformed_so_far
    _transformed_so_far += x.size
    if _transformed_so_far < _WORTH_IMPORTING or x.size < _WORTH_CALLING:
        return NotImplemented
    transform = getattr(arithmetic.library("scipy.fft"), function)
    return transform(x, lengths, _axes(rank), workers=pool.thread_count())


def _complex_ops(rank: int) -> tuple[Op, Op]:
    def define(name: str, function: str) -> Op:
        op = Op(
            f"{name}{_SUFFIXES[rank]}(input: Tcomplex, *, Tcomplex: complexes = complex64)"
            " -> output: Tcomplex",
            by_rows=rank == 1,
        )
        op.shape(lambda x: dims.with_rank_at_least(x.dims, rank))
        op.kernel(lambda xp, x: _transformed(xp, function, x, None, rank) if x.size else x)
        return op

    def points(x: Tensor) -> Tensor:
        return math.cast(math.reduce_prod(array.shape(x)[-rank:]), x.dtype)

    forward, inverse = define("FFT", "fftn"), define("IFFT", "ifftn")
    forward.gradient(lambda op, grad: inverse(grad) * points(op.outputs[0]))
    inverse.gradient(lambda op, grad: forward(grad) / points(op.outputs[0]))
    return forward, inverse


def _resized(x: Tensor, sizes: Tensor, rank: int) -> Tensor:
    """`x` with its last `rank` axes cut, or padded with zeros, to `sizes`."""
    old = array.shape(x)
    new, origin = array.concat([old[:-rank], sizes], 0), array.zeros_like(old)
    kept = math.minimum(old, new)
    return array.pad(array.slice(x, origin, kept), array.stack([origin, new - kept], 1))


def _real_op(name: str, rank: int, is_forward: bool) -> Op:
    source, target = ("float32", "complex64") if is_forward else ("complex64", "float32")
    op = Op(
        f"{name}{_SUFFIXES[rank]}(input: {source}, fft_length: int32) -> output: {target}",
        static=["fft_length"],
        by_rows=rank == 1,
    )

    def result_dims(shape: Dims, lengths: dims.Ranked) -> Dims:
        *others, last = lengths
        if is_forward and last:
            last = last // 2 + 1
        return None if shape is None else (*shape[:-rank], *others, last)

    @op.shape
    def _shape(x: Fact, fft_length: Fact) -> Dims:
        dims.merge(fft_length.dims, (rank,))
        lengths = requested_dims(fft_length) or (None,) * rank
        return result_dims(dims.with_rank_at_least(x.dims, rank), lengths)

    @op.kernel
    def _transform(xp: Namespace, x: Array, fft_length: Array) -> Array:
        lengths = tuple(fft_length.tolist())
        if not x.size or not all(lengths):
            return xp.zeros(result_dims(x.shape, lengths), target)
        return _transformed(xp, "rfftn" if is_forward else "irfftn", x, lengths, rank)

    @op.portable
    def _padded_first(made: Operation, x: Tensor, lengths: Tensor) -> Tensor | None:
        """TensorFlow's kernel only cuts."""
        if made.attrs.get("_is_padded"):
            return None
        sizes = lengths if is_forward else array.concat([lengths[:-1], lengths[-1:] // 2 + 1], 0)
        result = op(_resized(x, sizes, rank), lengths)
        result.op.attrs["_is_padded"] = True
        return result

    return op


def _real_ops(rank: int, complex_inverse: Op) -> tuple[Op, Op]:
    forward, inverse = _real_op("RFFT", rank, True), _real_op("IRFFT", rank, False)

    @forward.gradient
    def _forward_gradient(op: Operation, grad: Tensor) -> tuple[Tensor, None]:
        x, lengths = op.inputs
        points = math.cast(math.reduce_prod(lengths), dtypes.float32)
        whole = math.real(complex_inverse(_resized(grad, lengths, rank))) * points
        return _resized(whole, array.shape(x)[-rank:], rank), None

    @inverse.gradient
    def _inverse_gradient(op: Operation, grad: Tensor) -> tuple[Tensor, None]:
        x, lengths = op.inputs
        # Each frequency stands for its mirror image too, unless it is its own.
        has_mirror = math.not_equal(2 * math.range(lengths[-1] // 2 + 1) % lengths[-1], 0)
        copies = 1 + math.cast(has_mirror, dtypes.float32)
        weights = copies / math.cast(math.reduce_prod(lengths), dtypes.float32)
        whole = forward(grad, lengths) * math.cast(weights, dtypes.complex64)
        return _resized(whole, array.shape(x)[-rank:], rank), None

    return forward, inverse


def _complex_function(op: Op, doc: str) -> Callable[..., Tensor]:
    def transform(input: Any, name: str | None = None) -> Tensor:
        return op(input, name=name)

    return named(transform, op.name.lower(), doc)


def _real_function(op: Op, rank: int, is_forward: bool, doc: str) -> Callable[..., Tensor]:
    def transform(input_tensor: Any, fft_length: Any = None, name: str | None = None) -> Tensor:
        with name_scope(name, op.name.lower(), [input_tensor, fft_length]) as scope:
            x = convert_to_tensor(input_tensor, dtypes.float32 if is_forward else dtypes.complex64)
            if fft_length is None:
                dims.with_rank_at_least(x.dims, rank)
                fft_length = [array.shapes.size_along(x, axis) for axis in _axes(rank)]
                if not is_forward:
                    fft_length[-1] = math.maximum(2 * (fft_length[-1] - 1), 0)
            return op(x, fft_length, name=scope)

    return named(transform, op.name.lower(), f"{doc} The signal is cut or padded to `fft_length`.")


def _family(rank: int, axes: str) -> list[Callable[..., Tensor]]:
    forward, inverse = _complex_ops(rank)
    real_forward, real_inverse = _real_ops(rank, inverse)
    return [
        _complex_function(forward, f"The Fourier transform over {axes}."),
        _complex_function(inverse, f"The inverse Fourier transform over {axes}."),
        _real_function(real_forward, rank, True, f"The half spectrum of real values over {axes}."),
        _real_function(real_inverse, rank, False, f"Real values from a half spectrum over {axes}."),
    ]


fft, ifft, rfft, irfft = _family(1, "the last axis")
fft2d, ifft2d, rfft2d, irfft2d = _family(2, "the last two axes")
fft3d, ifft3d, rfft3d, irfft3d = _family(3, "the last three axes")


def _rolled_by_half(x: Any, axes: Any, direction: int) -> Tensor:
    x = convert_to_tensor(x)
    axes = math.range(array.rank(x)) if axes is None else array.reshape(axes, [-1])
    halves = array.gather(array.shape(x), axes % array.rank(x)) // 2
    return array.roll(x, direction * halves, axes)


def fftshift(x: Any, axes: Any = None, name: str | None = None) -> Tensor:
    """A spectrum with frequency zero moved to the middle of these axes; by default of all."""
    with name_scope(name, "fftshift", [x]):
        return _rolled_by_half(x, axes, 1)


def ifftshift(x: Any, axes: Any = None, name: str | None = None) -> Tensor:
    """Undoes `fftshift`."""
    with name_scope(name, "ifftshift", [x]):
        return _rolled_by_half(x, axes, -1)
