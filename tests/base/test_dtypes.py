import copy
import pickle

import numpy as np
import pytest

from headrace.base import dtypes

NAMES_BY_ENUM = (
    "float32 float64 int32 uint8 int16 int8 string complex64 int64 bool qint8 quint8 qint32 "
    "bfloat16 qint16 quint16 uint16 complex128 float16 resource variant uint32 uint64"
)
ALL = [getattr(dtypes, name) for name in NAMES_BY_ENUM.split()]


def names_where(predicate):
    return " ".join(dtype.name for dtype in ALL if getattr(dtype, predicate))


def test_numbers_and_reference_types():
    for number, dtype in enumerate(ALL, 1):
        ref = dtypes.as_dtype(dtype.name + "_ref")
        assert (dtype.as_datatype_enum, ref.as_datatype_enum) == (number, number + 100)
        assert dtypes.DType(number) == ref.base_dtype == dtype != ref
        assert dtype.is_compatible_with(ref)
        assert not ref.is_compatible_with(dtype)


def test_kinds():
    assert names_where("is_floating") == "float32 float64 bfloat16 float16"
    assert names_where("is_integer") == "int32 uint8 int16 int8 int64 uint16 uint32 uint64"
    assert names_where("is_unsigned") == "uint8 uint16 uint32 uint64"
    assert names_where("is_complex") == "complex64 complex128"
    assert names_where("is_quantized") == "qint8 quint8 qint32 qint16 quint16"
    assert names_where("is_bool") == "bool"


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        (float, "float32"),
        ("float", "float32"),
        ("double_ref", "float64_ref"),
        (bool, "bool"),
        (object, "string"),
        (np.dtype("U3"), "string"),
        (np.bytes_, "string"),
        (np.longlong, "int64"),
        (np.dtype("float16"), "float16"),
        (3, "int32"),
    ],
)
def test_spellings(spelling, name):
    assert dtypes.as_dtype(spelling).name == name
    assert getattr(dtypes, name) == spelling


@pytest.mark.parametrize("spelling", [None, 0, "int", int, [1]])
def test_what_is_no_dtype(spelling):
    with pytest.raises(TypeError):
        dtypes.as_dtype(spelling)
    assert dtypes.float32 != spelling


def test_ranges_and_text():
    assert (dtypes.int8.min, dtypes.uint8.limits, dtypes.half.max) == (-128, (0, 255), 65504)
    assert (dtypes.complex128.real_dtype, dtypes.complex128.size) == (dtypes.float64, 16)
    assert (repr(dtypes.half), str(dtypes.half)) == ("tf.float16", "<dtype: 'float16'>")
    with pytest.raises(TypeError, match="Cannot find maximum"):
        _ = dtypes.string.max


def test_copies_are_the_same_object():
    for dtype in ALL:
        assert pickle.loads(pickle.dumps(dtype)) is copy.deepcopy(dtype) is dtype
