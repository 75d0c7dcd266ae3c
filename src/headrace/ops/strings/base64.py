"""Web-safe base64."""

from __future__ import annotations

import string
from typing import Any

import numpy as np

from headrace import native
from headrace.base import errors
from headrace.graph import Array, Namespace, Tensor
from headrace.native import texts
from headrace.ops.strings.elements import elementwise

EncodeBase64 = elementwise("EncodeBase64(input: string, *, pad: bool = False) -> output: string")
DecodeBase64 = elementwise("DecodeBase64(input: string) -> output: string")

_WEB_SAFE = f"{string.ascii_uppercase}{string.ascii_lowercase}{string.digits}-_".encode()
_DIGITS = np.frombuffer(_WEB_SAFE, np.uint8)
_VALUES = np.array([_WEB_SAFE.find(byte) for byte in range(256)], np.int8)
_FAULTS = {
    1: "Invalid character found in base64. Only the web-safe alphabet is read, with - and _ for + "
    "and /, and with no line breaks: encode with base64.urlsafe_b64encode.",
    2: "Base64 string length cannot be 1 modulo 4.",
}


@native.python_kernel
def _to_base64(strings: Any, digits: Any, pads: Any, encoded: Any) -> None:
    for index in range(len(strings)):
        data, size = texts.read(strings, index)
        count, at = (4 * size + 2) // 3, 0
        total = count + 3 & ~3 if pads else count
        target, has_failed = texts.blank(encoded, index, total)
        if has_failed:
            return
        for first in range(0, size - 2, 3):
            bits = data[first] << 16 | data[first + 1] << 8 | data[first + 2]
            for digit in (0, 1, 2, 3):
                target[at + digit] = digits[bits >> 18 - 6 * digit & 63]
            at += 4
        for place in range(at, total):
            byte = 6 * place >> 3
            if place < count:
                pair = data[byte] << 8 | (data[byte + 1] if byte + 1 < size else 0)
                target[place] = digits[pair >> 10 - (6 * place & 7) & 63]
            else:
                target[place] = ord("=")


@EncodeBase64.numpy
def _encode_base64(xp: Namespace, x: Array, *, pad: bool) -> Array:
    encoded = np.empty(x.shape, object)
    _to_base64(x.ravel(), _DIGITS, pad, encoded)
    return encoded


@native.python_kernel
def _from_base64(strings: Any, values: Any, decoded: Any) -> Any:
    for index in range(len(strings)):
        data, size = texts.read(strings, index)
        if size and not size & 3 and data[size - 1] == ord("="):
            size -= 1 + (data[size - 2] == ord("="))
        target, has_failed = texts.blank(decoded, index, 3 * size >> 2)
        if has_failed:
            return 0
        seen = bits = 0
        for first in range(0, size - 3, 4):
            for digit in (0, 1, 2, 3):
                seen |= values[data[first + digit]]
                bits = bits << 6 | values[data[first + digit]]
            target[0], target[1], target[2] = bits >> 16, bits >> 8, bits
            target = target[3:]
        for place in range(size & 3):
            value = values[data[(size & ~3) + place]]
            seen, bits = seen | value, bits << 6 | value
            if place:
                target[place - 1] = bits >> 6 - 2 * place
        if seen < 0 or size & 3 == 1:
            return 1 if seen < 0 else 2
    return 0


@DecodeBase64.numpy
def _decode_base64(xp: Namespace, x: Array) -> Array:
    decoded = np.empty(x.shape, object)
    if fault := _from_base64(x.ravel(), _VALUES, decoded):
        raise errors.InvalidArgumentError.of(_FAULTS[fault])
    return decoded


def encode_base64(input: Any, pad: bool = False, name: str | None = None) -> Tensor:
    """Each string in web-safe base64."""
    return EncodeBase64(input, pad=pad, name=name)


def decode_base64(input: Any, name: str | None = None) -> Tensor:
    """The bytes that each string of web-safe base64 stands for. Padding is optional."""
    return DecodeBase64(input, name=name)
