"""The compiler settings for one program."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from headrace.runtime.ir import Node


def compile_program(traced: Any, nodes: Sequence[Node], platform: str) -> Any:
    return traced.lower().compile()
