"""Changing a tensor's dtype."""

from __future__ import annotations

from typing import Any

import ml_dtypes
import numpy as np

from headrace.base import dtypes, errors
from headrace.base.dtypes import DType
from headrace.graph import Array, Namespace, Op, Operation, Tensor, convert_to_tensor, name_scope
from headrace.graph.sparse import Entries
from headrace.ops import math
from headrace.ops.common import same_shape, widened
from headrace.ops.math.elementwise import Unary, published

Cast = Op(
    "Cast(x: SrcT, *, DstT: type, Truncate: bool = False) -> y: DstT",
    rearranges="x",
    elementwise=True,
)
Cast.shape(same_shape)


@Cast.kernel
def _cast(xp: Namespace, x: Array, *, SrcT: DType, DstT: DType, Truncate: bool) -> Array:
    if SrcT is DstT:
        return x
    if dtypes.string in (SrcT, DstT):
        raise errors.UnimplementedError.of(
            f"Cast {SrcT.name} to {DstT.name} is not supported. Use tf.strings.to_number or "
            "tf.as_string."
        )
    if SrcT.is_complex and not DstT.is_complex:
        x = x.real
    if DstT.is_integer and (SrcT.is_floating or SrcT.is_complex):
        return _to_integer(xp, widened(x), DstT)
    if Truncate and SrcT.is_floating and DstT.is_floating:
        x = _drop_mantissa_bits(x, SrcT, DstT)
    return x.astype(DstT.numpy)


def _to_integer(xp: Namespace, x: Array, dtype: DType) -> Array:
    """As C does it on x86, where XLA would saturate: narrow types wrap, overflow is the minimum."""
    if dtype is dtypes.uint64:
        return x.astype(dtype.numpy)
    wide = np.int64 if dtype in (dtypes.int64, dtypes.uint32) else np.int32
    lowest = np.iinfo(wide).min
    fits = xp.abs(x) < -float(lowest)
    return xp.where(fits, x.astype(wide), wide(lowest)).astype(dtype.numpy)


def _drop_mantissa_bits(x: Array, source: DType, target: DType) -> Array:
    extra = ml_dtypes.finfo(source.numpy).nmant - ml_dtypes.finfo(target.numpy).nmant
    if extra <= 0:
        return x
    return (x.view(f"uint{8 * source.size}") >> extra << extra).view(source.numpy)


@Cast.gradient
def _cast_gradient(op: Operation, grad: Any) -> Any:
    source = op.attrs["SrcT"]
    if all(dtype.is_floating or dtype.is_complex for dtype in (source, op.attrs["DstT"])):
        return cast(grad, source)
    return None


def cast(x: Any, dtype: Any, name: str | None = None) -> Tensor:
    """`x` in another dtype. Floats are truncated to integers; sparse values stay sparse."""
    dtype = dtypes.as_dtype(dtype).base_dtype
    if isinstance(x, Tensor) and x.dtype is dtype:
        return x
    with name_scope(name, "Cast", [x]) as scope:
        if isinstance(x, Entries):
            return x.with_values(cast(x.values, dtype, scope))
        x = convert_to_tensor(x, name="x")
        return x if x.dtype.base_dtype is dtype else Cast(x, DstT=dtype, name=scope)


def saturate_cast(value: Any, dtype: Any, name: str | None = None) -> Tensor:
    """`cast`, but values that the new dtype cannot hold become its nearest bound."""
    dtype = dtypes.as_dtype(dtype).base_dtype
    with name_scope(name, "saturate_cast", [value]) as scope:
        value = convert_to_tensor(value, name="value")
        if float(value.dtype.min) < float(dtype.min):
            value = math.maximum(value, _bound(dtype.min, value.dtype))
        if float(value.dtype.max) > float(dtype.max):
            value = math.minimum(value, _bound(dtype.max, value.dtype))
        return cast(value, dtype, scope)


def _bound(limit: Any, dtype: DType) -> Array:
    """`limit` in `dtype`, rounded inwards: as a float32, the greatest int32 would overflow."""
    bound = np.asarray(limit).astype(dtype.numpy)
    if abs(int(bound)) > abs(int(limit)):
        return np.nextafter(bound, np.zeros_like(bound))
    return bound


def _conversion(public_name: str, dtype: DType, default_name: str) -> Unary:
    def function(x: Any, name: str | None = default_name) -> Tensor:
        return cast(x, dtype, name)

    return published(function, public_name, f"`x` cast to {dtype.name}.")


to_float = _conversion("to_float", dtypes.float32, "ToFloat")
to_double = _conversion("to_double", dtypes.float64, "ToDouble")
to_int32 = _conversion("to_int32", dtypes.int32, "ToInt32")
to_int64 = _conversion("to_int64", dtypes.int64, "ToInt64")
to_bfloat16 = _conversion("to_bfloat16", dtypes.bfloat16, "ToBFloat16")
to_complex64 = _conversion("to_complex64", dtypes.complex64, "ToComplex64")
to_complex128 = _conversion("to_complex128", dtypes.complex128, "ToComplex128")
