"""A function for each update op, such as `apply_adam`: what optimizers know as `training_ops`."""

from __future__ import annotations

import re
from collections.abc import Callable
from inspect import Parameter, Signature
from typing import Any

from headrace.graph import Op
from headrace.ops.updates.forms import UPDATE_OPS

_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_OPS = {_WORD_START.sub("_", name).lower(): op for name, op in UPDATE_OPS.items()}
__all__ = list(_OPS)


def _function(op: Op) -> Callable[..., Any]:
    inputs = [arg.name for arg in op.schema.inputs]
    options = {attr.name: attr.default for attr in op.schema.attrs.values() if attr.kind == "bool"}
    defaults = {**dict.fromkeys(inputs, Parameter.empty), **options, "name": None}
    signature = Signature(
        [Parameter(key, Parameter.POSITIONAL_OR_KEYWORD, default=d) for key, d in defaults.items()]
    )

    def function(*args: Any, **kwargs: Any) -> Any:
        given = signature.bind(*args, **kwargs).arguments
        return op(*[given.pop(key) for key in inputs], **given)

    vars(function)["__signature__"] = signature
    return function


def __getattr__(name: str) -> Callable[..., Any]:
    if name not in _OPS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _function(_OPS[name])


def __dir__() -> list[str]:
    return __all__
