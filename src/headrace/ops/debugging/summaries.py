"""The two short forms in which assertions and printing show a tensor."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

_ESCAPES = {byte: f"\\{byte:03o}" for byte in (*range(32), 127)} | {
    ord(character): f"\\{letter}"
    for character, letter in zip("\n\r\t\"'\\", "nrt\"'\\", strict=True)
}


def _element(value: Any) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    kind = value.dtype.kind
    if kind in "biu":
        return str(int(value))
    if kind == "c":
        return f"({_element(value.real)},{_element(value.imag)})"
    short, exact = (15, 17) if value.dtype == np.float64 else (6, 9)
    text = f"{float(value):.{short}g}"
    return text if value.dtype.type(float(text)) == value else f"{float(value):.{exact}g}"


def leading(values: np.ndarray, shape: Sequence[int]) -> str:
    """A tensor of this shape, of which `values` are the first: `[1 2][3...]...`."""
    texts = [_element(value) for value in values]

    def nested(texts: list[str], shape: Sequence[int]) -> str:
        stride = math.prod(shape[1:])
        if len(shape) <= 1:
            return " ".join(texts) + ("..." if len(texts) < math.prod(shape) else "")
        rows = (texts[start : start + stride] for start in range(0, len(texts), stride or 1))
        return "".join(f"[{nested(row, shape[1:])}]" for row in rows)

    cut = len(shape) > 1 and len(texts) < math.prod(shape)
    return nested(texts, shape) + ("..." if cut else "")


def edges(value: Any, count: int) -> str:
    """The first and last `count` entries of every axis, or all if it is negative."""
    if isinstance(value, np.ndarray) and not value.ndim:
        value = value[()]
    return _edges(value, count, 1)


def _edges(value: Any, count: int, depth: int) -> str:
    if isinstance(value, bytes):
        return f'"{_element(value).translate(_ESCAPES)}"'
    if not isinstance(value, np.ndarray):
        return _element(value)
    cut = 0 <= 2 * count < len(value)
    shown = [*value[:count], *value[len(value) - count :]] if cut else value
    parts = [_edges(item, count, depth + 1) for item in shown]
    if cut:
        parts.insert(count, "...")
    separator = "\n" * (value.ndim - 1) + " " * depth if value.ndim > 1 else " "
    return f"[{separator.join(parts)}]"
