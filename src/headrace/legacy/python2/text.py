"""Python 2's `str` was bytes and text at once. Here it is text, and fetches and files give bytes.

Python 3 finds the two unequal and prints `b'a'`, in silence, so converted code calls these.
"""

import sys
from typing import Any


def _other_spellings(value: Any) -> tuple[Any, ...]:
    """A literal such as `"\\x89PNG"` spells its bytes in Latin-1, and any other text in UTF-8."""
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape"), value.decode("latin-1")
    data = value.encode(errors="surrogateescape")
    return (data,) if value.isascii() or max(value) > "\xff" else (data, value.encode("latin-1"))


def _equal_as_text(left: Any, right: Any) -> Any:
    """None unless text meets bytes, or an array of them."""
    text, data = (left, right) if isinstance(left, str) else (right, left)
    if not isinstance(text, str):
        return None
    if isinstance(data, bytes):
        return data in _other_spellings(text)
    numpy = sys.modules.get("numpy")
    if numpy and isinstance(data, numpy.ndarray) and data.dtype.kind in "SO":
        return (data == text) | (data == _other_spellings(text)[0])
    return None


def equal(left: Any, right: Any) -> Any:
    result = None if type(left) is type(right) else _equal_as_text(left, right)
    return left == right if result is None else result


def unequal(left: Any, right: Any) -> Any:
    result = None if type(left) is type(right) else _equal_as_text(left, right)
    return left != right if result is None else result ^ True


def is_in(item: Any, container: Any) -> bool:
    if isinstance(item, str | bytes):
        if isinstance(container, dict | set | frozenset | list | tuple):
            return item in container or any(each in container for each in _other_spellings(item))
        if isinstance(container, bytes if isinstance(item, str) else str):
            return any(each in container for each in _other_spellings(item))
    return item in container


def get(mapping: dict[Any, Any], key: Any, default: Any = None) -> Any:
    if isinstance(key, str | bytes) and key not in mapping:
        key = next((each for each in _other_spellings(key) if each in mapping), key)
    return mapping.get(key, default)


class _ShortFloat(float):
    def __str__(self) -> str:
        return format(float(self), ".12")


def shown(value: Any) -> Any:
    """What to format in the place of `value`."""
    if type(value) is float:
        return _ShortFloat(value)
    return value.decode(errors="surrogateescape") if isinstance(value, bytes) else value


def shown_all(values: Any) -> Any:
    """The same for the right side of `%`."""
    return tuple(map(shown, values)) if isinstance(values, tuple) else shown(values)


def printed(value: Any) -> str:
    return (
        value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(shown(value))
    )


def old_hash(value: Any) -> int:
    """`hash(word) % buckets` picks the rows of a trained table, so it keeps its 64-bit value."""
    # A class's own hash must match that of the strings that it equals.
    if not isinstance(value, str | bytes) or sys._getframe(1).f_code.co_name == "__hash__":
        return hash(value)
    data = value if isinstance(value, bytes) else _other_spellings(value)[0]
    mixed = data[0] << 7 if data else 0
    for byte in data:
        mixed = (mixed * 1000003 % 2**64) ^ byte
    mixed ^= len(data)
    return mixed - 2**64 if mixed >= 2**63 else mixed
