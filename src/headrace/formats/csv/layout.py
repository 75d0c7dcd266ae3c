"""What a program says that its rows look like."""

from __future__ import annotations

from typing import Any, NamedTuple

from headrace.base.dtypes import DType


class Column(NamedTuple):
    """`default` fills an empty field. With None, the field is required."""

    dtype: DType
    default: Any = None


class Dialect(NamedTuple):
    delimiter: bytes = b","
    use_quotes: bool = True
    #: A field that counts as empty.
    na_value: bytes = b""
    #: The positions of the fields to keep, in rising order; all of them if there are none.
    selected: tuple[int, ...] = ()
