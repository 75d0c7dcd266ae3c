"""Strings as Unicode text. There are no ragged tensors, so what is ragged takes one string."""

from __future__ import annotations

import codecs
from typing import Any

import numpy as np

from headrace.base import dtypes, errors
from headrace.graph import Array, Namespace, Op, Tensor, convert_to_tensor, dims, name_scope
from headrace.native import texts
from headrace.ops import array, math
from headrace.ops.strings.elements import elementwise
from headrace.ops.strings.splitting import string_split

_FAULTS = "errors: 'strict' | 'replace' | 'ignore' = 'replace', replacement_char: int = 65533"
_DECODING = f"input_encoding: str, {_FAULTS}, replace_control_characters: bool = False"
_OUTPUT = "output_encoding: 'UTF-8' | 'UTF-16-BE' | 'UTF-32-BE'"
_UNITS = {"UTF-8": (1, [0x80, 0x800, 0x10000]), "UTF-16-BE": (2, [0x10000]), "UTF-32-BE": (4, [])}

# A lone surrogate never comes out of a decoder, so one can stand for what did not decode.
_BAD = "\udfff"
codecs.register_error("headrace.mark", lambda error: (_BAD, error.end))
_invalid = errors.InvalidArgumentError.of

#: The code points of all the strings in a row, and where each string starts and the last ends.
Points = tuple[Array, Array]


def _mended(points: Array, splits: Array, attrs: dict[str, Any], complaint: str) -> Points:
    is_bad = (points.view(np.uint32) > 0x10FFFF) | (points >> 11 == 0xD800 >> 11)
    if attrs.get("replace_control_characters"):
        is_bad |= points < ord(" ")
    if not is_bad.any():
        return points, splits
    if attrs["errors"] == "strict":
        raise _invalid(f"{complaint}. Pass errors='replace' or 'ignore' to go on.")
    if attrs["errors"] == "ignore":
        return points[~is_bad], splits - np.searchsorted(np.flatnonzero(is_bad), splits)
    return np.where(is_bad, np.int32(attrs["replacement_char"]), points), splits


def _decoded(x: Array, attrs: dict[str, Any]) -> Points:
    encoding = attrs["input_encoding"]
    try:
        rows = [data.decode(encoding, "headrace.mark") for data in x.ravel().tolist()]
    except LookupError:
        raise _invalid(f"Could not create converter for input encoding: {encoding}") from None
    points = np.frombuffer("".join(rows).encode("utf-32-le", "surrogatepass"), "<i4")
    splits = np.cumsum([0, *map(len, rows)])
    return _mended(points, splits, attrs, "Invalid formatting on input string")


def _encoded(points: Array, splits: Array, encoding: str) -> Array:
    data = points.tobytes().decode("utf-32-le").encode(encoding)
    # Each code point takes one unit, and another for each of these that it reaches.
    unit, steps = _UNITS[encoding]
    extra = np.zeros(len(points) + 1, np.uint8)
    for step in steps:
        extra[1:] += points >= step
    return texts.cut(data, unit * (splits + extra.cumsum(dtype=np.int64)[splits]))


UnicodeTranscode = elementwise(
    f"UnicodeTranscode(input: string, *, {_OUTPUT}, {_DECODING}) -> output: string"
)
UnicodeTranscode.numpy(
    lambda xp, x, *, op, output_encoding: _encoded(*_decoded(x, op.attrs), output_encoding).reshape(
        x.shape
    )
)

UnicodeDecode = Op(
    f"UnicodeDecode(input: string, *, {_DECODING}, Tsplits: indices = int64)"
    " -> row_splits: Tsplits, char_values: int32"
)
UnicodeDecode.shape(lambda x: [(None,), (None,)])
UnicodeDecode.numpy(lambda xp, x, *, op: _decoded(x, op.attrs)[::-1])

UnicodeEncode = Op(
    f"UnicodeEncode(input_values: int32, input_splits: Tsplits, *, {_OUTPUT}, {_FAULTS},"
    " Tsplits: indices = int64) -> output: string"
)


@UnicodeEncode.shape
def _encoded_shape(points: Any, splits: Any) -> tuple[int | None]:
    dims.with_rank(points.dims, 1)
    (count,) = dims.with_rank(splits.dims, 1)
    return (count and count - 1,)


@UnicodeEncode.numpy
def _encode(xp: Namespace, points: Array, splits: Array, *, op: Any, output_encoding: str) -> Array:
    xp.check(
        np.all((splits >= 0) & (splits <= len(points))),
        f"input_splits must be from 0 to {len(points)}, the number of code points.",
    )
    mended = _mended(points, splits, op.attrs, "Code point value out of valid Unicode range")
    return _encoded(*mended, output_encoding)


def unicode_transcode(
    input: Any,
    input_encoding: str,
    output_encoding: str,
    errors: str = "replace",
    replacement_char: int = 65533,
    replace_control_characters: bool = False,
    name: str | None = None,
) -> Tensor:
    """Each string in another encoding."""
    return UnicodeTranscode(
        input,
        input_encoding=input_encoding,
        output_encoding=output_encoding,
        errors=errors,
        replacement_char=replacement_char,
        replace_control_characters=replace_control_characters,
        name=name,
    )


def unicode_encode(
    input: Any,
    output_encoding: str,
    errors: str = "replace",
    replacement_char: int = 65533,
    name: str | None = None,
) -> Tensor:
    """The code points along the last axis, as one string."""
    with name_scope(name, "UnicodeEncode", [input]):
        points = convert_to_tensor(input, dtypes.int32)
        if not points.dims:
            raise ValueError("input_tensor's rank must be statically known, and at least 1.")
        shape = array.shape(points)
        strings = UnicodeEncode(
            array.reshape(points, [-1]),
            math.range(math.reduce_prod(shape[:-1]) + 1) * shape[-1],
            output_encoding=output_encoding,
            errors=errors,
            replacement_char=replacement_char,
        )
        return array.reshape(strings, shape[:-1])


def _one_string(input: Any, function: str) -> Tensor:
    string = convert_to_tensor(input, dtypes.string, name="input")
    if string.dims != ():
        raise NotImplementedError(
            f"tf.strings.{function} of an `input` of shape {string.shape} gives a RaggedTensor, "
            "which Headrace lacks. Pass a scalar: call it in Dataset.map, before batching."
        )
    return string


def unicode_decode(
    input: Any,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = 65533,
    replace_control_characters: bool = False,
    name: str | None = None,
) -> Tensor:
    """The code points of one string."""
    with name_scope(name, "UnicodeDecode", [input]):
        return UnicodeDecode(
            _one_string(input, "unicode_decode"),
            input_encoding=input_encoding,
            errors=errors,
            replacement_char=replacement_char,
            replace_control_characters=replace_control_characters,
        )[1]


def unicode_split(
    input: Any,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = 65533,
    name: str | None = None,
) -> Tensor:
    """The characters of one string."""
    with name_scope(name, "UnicodeSplit", [input]):
        options = input_encoding, errors, replacement_char
        points = unicode_decode(_one_string(input, "unicode_split"), *options)
        return unicode_encode(points[:, None], *options)


def bytes_split(input: Any, name: str | None = None) -> Tensor:
    """The bytes of one string."""
    with name_scope(name, "StringsByteSplit", [input]):
        return string_split([_one_string(input, "bytes_split")], "").values
