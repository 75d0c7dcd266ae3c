"""Element types, and conversions between them."""

from headrace.base.dtypes import (
    QUANTIZED_DTYPES,
    DType,
    as_dtype,
    bfloat16,
    bool,
    complex64,
    complex128,
    double,
    float16,
    float32,
    float64,
    half,
    int8,
    int16,
    int32,
    int64,
    qint8,
    qint16,
    qint32,
    quint8,
    quint16,
    resource,
    string,
    uint8,
    uint16,
    uint32,
    uint64,
    variant,
)
from headrace.ops.math import cast, complex, saturate_cast
from headrace.ops.strings import as_string
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
