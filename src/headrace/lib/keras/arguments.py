"""Reading the arguments of layers: sizes, choices and flags."""

from __future__ import annotations

import operator
from typing import Any

from headrace.graph import Tensor, constant_value, convert_to_tensor, is_tensor


def sizes(value: Any, count: int, name: str) -> tuple[int, ...]:
    """One integer for each of `count` spatial axes, from that many or from a single one."""
    try:
        items = value if hasattr(value, "__len__") else [operator.index(value)] * count
        if len(items) == count:
            return tuple(int(item) for item in items)
    except (TypeError, ValueError):
        pass
    raise ValueError(f"The `{name}` argument must be a tuple of {count} integers, not {value!r}.")


def choice(value: Any, name: str, *allowed: str) -> str:
    if not isinstance(value, str) or value.lower() not in allowed:
        raise ValueError(f"The `{name}` argument must be one of {allowed}, not {value!r}.")
    return value.lower()


def data_format(value: str | None) -> str:
    return choice(value or "channels_last", "data_format", "channels_last", "channels_first")


def training_flag(training: Any) -> bool | Tensor:
    """A Python bool if the answer is known now, otherwise a tensor."""
    if not is_tensor(training):
        if training not in (None, True, False):
            raise TypeError(f"`training` must be a bool or a scalar tensor, not {training!r}.")
        return bool(training)
    flag = convert_to_tensor(training)
    known = constant_value(flag)
    return flag if known is None else bool(known)
