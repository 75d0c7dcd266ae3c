"""A function for each update op, such as `apply_adam`: what optimizers know as `training_ops`."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from headrace.ops.common import raw_function
from headrace.ops.updates.forms import UPDATE_OPS

_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_OPS = {_WORD_START.sub("_", name).lower(): op for name, op in UPDATE_OPS.items()}
__all__ = list(_OPS)


def __getattr__(name: str) -> Callable[..., Any]:
    if name not in _OPS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return raw_function(_OPS[name])


def __dir__() -> list[str]:
    return __all__
