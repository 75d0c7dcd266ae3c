"""The table of op types that are rebuilt from other ops."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

#: `convert(node, name, *inputs)` gives the outputs. It gives `name` to the op that makes them.
Converter = Callable[..., Any]
CONVERTERS: dict[str, Converter] = {}


def converts(*op_types: str) -> Callable[[Converter], Converter]:
    def register(convert: Converter) -> Converter:
        CONVERTERS.update(dict.fromkeys(op_types, convert))
        return convert

    return register
