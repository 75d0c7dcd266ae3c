"""Strings as Unicode text. There are no ragged tensors, so what is ragged takes one string."""

from __future__ import annotations

import codecs
import re
from typing import Any

import numpy as np

from headrace.base import dtypes, errors
from headrace.graph import Array, Namespace, Op, Tensor, convert_to_tensor, dims, name_scope
from headrace.ops import array, math
from headrace.ops.strings.elements import collect, each, elementwise
from headrace.ops.strings.splitting import string_split

_FAULTS = "errors: 'strict' | 'replace' | 'ignore' = 'replace', replacement_char: int = 65533"
_DECODING = f"input_encoding: str, {_FAULTS}, replace_control_characters: bool = False"
_OUTPUT = "output_encoding: 'UTF-8' | 'UTF-16-BE' | 'UTF-32-BE'"

# A lone surrogate never comes out of a decoder, so one can stand for what did not decode.
_BAD = "\udfff"
codecs.register_error("headrace.mark", lambda error: (_BAD, error.end))
_BAD_OR_CONTROL = re.compile(f"[{_BAD}\0-\x1f]")
_invalid = errors.InvalidArgumentError.of


def _mended(text: str, attrs: dict[str, Any], complaint: str) -> str:
    if attrs.get("replace_control_characters"):
        text = _BAD_OR_CONTROL.sub(_BAD, text)
    if attrs["errors"] == "strict" and _BAD in text:
        raise _invalid(f"{complaint}. Pass errors='replace' or 'ignore' to go on.")
    return text.replace(_BAD, "" if attrs["errors"] == "ignore" else chr(attrs["replacement_char"]))


def _decoded(data: bytes, attrs: dict[str, Any]) -> str:
    try:
        text = data.decode(attrs["input_encoding"], "headrace.mark")
    except LookupError:
        raise _invalid(
            f"Could not create converter for input encoding: {attrs['input_encoding']}"
        ) from None
    return _mended(text, attrs, "Invalid formatting on input string")


UnicodeTranscode = elementwise(
    f"UnicodeTranscode(input: string, *, {_OUTPUT}, {_DECODING}) -> output: string"
)
UnicodeTranscode.numpy(
    lambda xp, x, *, op, output_encoding: each(
        lambda data: _decoded(data, op.attrs).encode(output_encoding), x
    )
)

UnicodeDecode = Op(
    f"UnicodeDecode(input: string, *, {_DECODING}, Tsplits: indices = int64)"
    " -> row_splits: Tsplits, char_values: int32"
)
UnicodeDecode.shape(lambda x: [(None,), (None,)])


@UnicodeDecode.numpy
def _code_points(xp: Namespace, x: Array, *, op: Any) -> tuple[Array, Array]:
    texts = [_decoded(data, op.attrs) for data in x.ravel().tolist()]
    points = np.frombuffer("".join(texts).encode("utf-32-le"), "<i4")
    return np.cumsum([0, *map(len, texts)]), points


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
    is_valid = (points >= 0) & (points <= 0x10FFFF) & ((points < 0xD800) | (points > 0xDFFF))
    text = "".join(map(chr, np.where(is_valid, points, ord(_BAD)).tolist()))
    rows = (
        _mended(text[start:end], op.attrs, "Code point value out of valid Unicode range")
        for start, end in zip(splits[:-1].tolist(), splits[1:].tolist(), strict=True)
    )
    return collect((row.encode(output_encoding) for row in rows), (len(splits) - 1,))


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
