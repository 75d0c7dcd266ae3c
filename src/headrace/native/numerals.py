"""Numbers read from text and written as text, in a `python_kernel`."""

from __future__ import annotations

from typing import Any

import numpy as np

from headrace.native import code, memory
from headrace.native.memory import external
from headrace.native.translator import routine

_ZERO = ord("0")
#: A double holds the powers of ten up to this one exactly.
EXACT_POWERS = 22
_TIE, _DROPPED = 1 << 28, (1 << 29) - 1  # of the bits of a double that a float lacks


def _is_digit(byte: Any) -> Any:
    return (byte - _ZERO).to(np.uint64) < 10


@routine
def _sign(data: Any, size: Any) -> Any:
    """How many bytes it takes, and whether it is a minus."""
    first = data[0] if size else 0
    return int((first == ord("-")) | (first == ord("+"))), first == ord("-")


@routine
def read_integer(data: Any, size: Any, dtype: Any) -> Any:
    """Whether the text is a decimal integer that `dtype` holds, and its value."""
    first, is_negative = _sign(data, size)
    is_valid, total = first < size, np.uint64(0)
    for place in range(first, size):
        is_valid &= _is_digit(data[place]) & (total < 10**18)
        total = total * 10 + (data[place] - _ZERO)
    is_valid &= total <= np.uint64(is_negative) + np.iinfo(dtype).max
    return is_valid, np.int64(0 - total if is_negative else total)


def _power_of_ten(exponent: Any) -> Any:
    """For an exponent below 32."""
    power = 1.0
    for bit in (1, 2, 4, 8, 16):
        power = power * code.select(exponent & bit, 10.0**bit, 1.0)
    return power


@routine
def _hexadecimal(data: Any, size: Any) -> Any:
    is_valid, total = size > 0, 0.0
    for place in range(size):
        byte = data[place]
        is_valid &= _is_digit(byte) | (ord("a") <= byte | 32 <= ord("f"))
        total = total * 16 + (byte & 15) + 9 * (byte >> 6)
    return is_valid, total


@routine
def _by_python(data: Any, size: Any) -> Any:
    """Infinity, NaN, and the numbers that need long arithmetic to be rounded rightly."""
    copy, end = external("PyMem_Malloc", np.int64, size + 1), memory.stack(1, np.int64)
    if not copy:
        return False, 0.0
    text = memory.at(copy, np.uint8)
    memory.copy(text, data, size)
    text[size] = 0
    value = external("PyOS_string_to_double", np.float64, text, end, 0)
    external("PyMem_Free", None, copy)
    if end[0] == copy:
        external("PyErr_Clear", None)
    return size > 0 and end[0] == copy + size, value


@routine
def read_real(data: Any, size: Any, is_single: Any) -> Any:
    """Whether the text is a number, and a double that is it or, if `is_single`, rounds to it."""
    at, is_negative = _sign(data, size)
    sign = -1.0 if is_negative else 1.0
    if at + 1 < size and data[at] == _ZERO and data[at + 1] | 32 == ord("x"):
        is_number, whole = _hexadecimal(data[at + 2 :], size - at - 2)
        return is_number, sign * whole
    digits = count = exponent = after_point = 0
    while at < size:
        byte = data[at]
        if _is_digit(byte):
            count += 1
            exponent -= after_point
            if digits < 10**17:
                digits = digits * 10 + (byte - _ZERO)
            else:
                exponent += 1
        elif byte == ord(".") and not after_point:
            after_point = 1
        else:
            break
        at += 1
    if at < size and data[at] | 32 == ord("e"):
        is_exponent, written = read_integer(data[at + 1 :], size - at - 1, np.int32)
        if is_exponent:
            exponent, at = exponent + written, size
    if count and at == size and abs(exponent) < 32:
        power = _power_of_ten(abs(exponent))
        value = float(digits) / power if exponent < 0 else float(digits) * power
        is_exact = (digits <= 2**53) & (abs(exponent) <= EXACT_POWERS)
        if is_exact or (is_single and abs((value.view(np.int64) & _DROPPED) - _TIE) > 16):
            return True, sign * value
    return _by_python(data, size)


@routine
def write_decimal(room: Any, end: Any, number: Any, decimals: Any) -> Any:
    """A uint64, with a point before its last `decimals` digits. It gives where that starts."""
    point = end - decimals
    while number or end >= point - (decimals > 0):
        end -= 1
        if decimals and end == point - 1:
            room[end] = ord(".")
        else:
            room[end] = number % 10 + _ZERO
            number //= 10
    return end
