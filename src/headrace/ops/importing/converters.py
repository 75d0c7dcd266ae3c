"""The table of op types that are rebuilt from other ops."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from headrace.graph import Tensor
from headrace.ops.importing.nodes import Node

#: `convert(node, name, *inputs)` gives the outputs. It gives `name` to the op that makes them.
Converter = Callable[..., Any]
CONVERTERS: dict[str, Converter] = {}


def convert(node: Node, name: str, inputs: Sequence[Tensor]) -> Any:
    try:
        inspect.signature(CONVERTERS[node.op]).bind(node, name, *inputs)
    except TypeError:
        raise node.error(f"a {node.op} does not take {len(inputs)} inputs") from None
    return CONVERTERS[node.op](node, name, *inputs)


def converts(*op_types: str) -> Callable[[Converter], Converter]:
    def register(converter: Converter) -> Converter:
        CONVERTERS.update(dict.fromkeys(op_types, converter))
        return converter

    return register
