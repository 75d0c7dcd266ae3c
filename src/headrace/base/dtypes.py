"""The element types of tensors."""

from __future__ import annotations

import builtins
from typing import Any, ClassVar

import ml_dtypes
import numpy as np

_REF_OFFSET = 100  # a reference type's number in the DataType enum, less its base type's


class DType:
    """An element type. There is one instance of each, so `is` compares them.

    `numpy` is the NumPy dtype that holds its values: `object` for strings, resources and variants.
    """

    _by_enum: ClassVar[dict[int, DType]] = {}

    name: str
    as_datatype_enum: int
    numpy: np.dtype[Any]
    size: int
    base_dtype: DType
    real_dtype: DType
    as_ref: DType
    is_ref: builtins.bool
    is_bool: builtins.bool
    is_integer: builtins.bool
    is_unsigned: builtins.bool
    is_floating: builtins.bool
    is_complex: builtins.bool
    is_quantized: builtins.bool
    is_numpy_compatible: builtins.bool

    def __new__(cls, type_enum: int) -> DType:
        try:
            return cls._by_enum[int(type_enum)]
        except KeyError:
            raise TypeError(f"type_enum is not a valid types_pb2.DataType: {type_enum}") from None

    @property
    def as_numpy_dtype(self) -> Any:
        """The NumPy scalar type, or the structured dtype of a quantized type."""
        if self.is_quantized:
            return self.numpy
        if self.is_bool:
            return builtins.bool
        return object if self.numpy.kind == "O" else self.numpy.type

    @property
    def min(self) -> Any:
        return self._info("minimum").min

    @property
    def max(self) -> Any:
        return self._info("maximum").max

    @property
    def limits(self) -> tuple[Any, Any]:
        """The range of intensities in an image of this type."""
        return 0, (1 if self.is_floating else self.max)

    def _info(self, bound: str) -> Any:
        if self.is_floating:
            return ml_dtypes.finfo(self.numpy)
        if self.is_integer:
            return np.iinfo(self.numpy)
        raise TypeError(f"Cannot find {bound} value of {self}.")

    @property
    def _is_ref_dtype(self) -> builtins.bool:
        return self.is_ref

    @property
    def _as_ref(self) -> DType:
        return self.as_ref

    def is_compatible_with(self, other: Any) -> builtins.bool:
        """Whether a value of type `other` can be used as this type."""
        other = as_dtype(other)
        return self is other or self is other.base_dtype

    def __eq__(self, other: object) -> builtins.bool:
        if type(other) is DType:
            return self is other
        try:
            return self is as_dtype(other)
        except TypeError:
            return False

    def __hash__(self) -> int:
        return self.as_datatype_enum

    def __reduce__(self) -> tuple[Any, ...]:
        return as_dtype, (self.name,)

    def __str__(self) -> str:
        return f"<dtype: {self.name!r}>"

    def __repr__(self) -> str:
        return f"tf.{self.name}"


# Every hashable spelling of a type. NumPy dtypes have a table of their own, since they compare
# equal to strings and types that are not spellings here.
_by_spelling: dict[Any, DType] = {}
_by_numpy: dict[np.dtype[Any], DType] = {}


def _define(name: str, enum: int, holder: Any, real: DType | None = None) -> tuple[DType, DType]:
    """Makes a type and its reference type."""
    numpy = np.dtype(holder)
    base, ref = object.__new__(DType), object.__new__(DType)
    base.name, base.as_datatype_enum = name, enum
    ref.name, ref.as_datatype_enum = f"{name}_ref", enum + _REF_OFFSET
    for dtype in (base, ref):
        dtype.numpy = numpy
        dtype.base_dtype, dtype.as_ref, dtype.is_ref = base, ref, dtype is ref
        dtype.real_dtype = real or dtype
        dtype.is_bool = numpy.kind == "b"
        dtype.is_integer = numpy.kind in "iu"
        dtype.is_unsigned = numpy.kind == "u"
        dtype.is_floating = "float" in name
        dtype.is_complex = numpy.kind == "c"
        dtype.is_quantized = numpy.names is not None
        dtype.is_numpy_compatible = name not in ("resource", "variant")
        dtype.size = numpy.itemsize if dtype.is_numpy_compatible else 1
        DType._by_enum[dtype.as_datatype_enum] = dtype
        _by_spelling[dtype.name] = _by_spelling[dtype.as_datatype_enum] = dtype
    if base.is_numpy_compatible:
        _by_numpy[numpy] = base
    return base, ref


float32, float32_ref = _define("float32", 1, np.float32)
float64, float64_ref = _define("float64", 2, np.float64)
int32, int32_ref = _define("int32", 3, np.int32)
uint8, uint8_ref = _define("uint8", 4, np.uint8)
int16, int16_ref = _define("int16", 5, np.int16)
int8, int8_ref = _define("int8", 6, np.int8)
string, string_ref = _define("string", 7, object)
complex64, complex64_ref = _define("complex64", 8, np.complex64, real=float32)
int64, int64_ref = _define("int64", 9, np.int64)
bool, bool_ref = _define("bool", 10, np.bool_)
qint8, qint8_ref = _define("qint8", 11, [("qint8", np.int8)])
quint8, quint8_ref = _define("quint8", 12, [("quint8", np.uint8)])
qint32, qint32_ref = _define("qint32", 13, [("qint32", np.int32)])
bfloat16, bfloat16_ref = _define("bfloat16", 14, ml_dtypes.bfloat16)
qint16, qint16_ref = _define("qint16", 15, [("qint16", np.int16)])
quint16, quint16_ref = _define("quint16", 16, [("quint16", np.uint16)])
uint16, uint16_ref = _define("uint16", 17, np.uint16)
complex128, complex128_ref = _define("complex128", 18, np.complex128, real=float64)
float16, float16_ref = _define("float16", 19, np.float16)
resource, resource_ref = _define("resource", 20, object)
variant, variant_ref = _define("variant", 21, object)
uint32, uint32_ref = _define("uint32", 22, np.uint32)
uint64, uint64_ref = _define("uint64", 23, np.uint64)

half, half_ref = float16, float16_ref
double, double_ref = float64, float64_ref
QUANTIZED_DTYPES = frozenset(dtype for dtype in DType._by_enum.values() if dtype.is_quantized)

_by_spelling.update(
    {
        "half": half,
        "half_ref": half_ref,
        "float": float32,
        "float_ref": float32_ref,
        "double": double,
        "double_ref": double_ref,
        float: float32,
        builtins.bool: bool,
        object: string,
    }
)


def as_dtype(type_value: Any) -> DType:
    """The `DType` for a name, a DataType number, a NumPy dtype, or a NumPy or Python type."""
    if type(type_value) is DType:
        return type_value
    if isinstance(type_value, np.dtype):
        found = _by_numpy.get(type_value) or _from_unusual_numpy(type_value)
    elif isinstance(type_value, type) and issubclass(type_value, np.generic):
        found = _from_unusual_numpy(np.dtype(type_value))
    elif isinstance(type_value, (str, int, type, np.integer)):
        found = _by_spelling.get(type_value)
    else:
        found = None
    if found is None:
        raise TypeError(f"Cannot convert value {type_value!r} to a TensorFlow DType.")
    return found


def _from_unusual_numpy(numpy: np.dtype[Any]) -> DType | None:
    if numpy.kind in "SUT":
        return string
    return _by_numpy.get(numpy if numpy.isnative else numpy.newbyteorder())
