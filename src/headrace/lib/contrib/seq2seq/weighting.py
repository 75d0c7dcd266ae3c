"""Ways other than softmax to turn attention scores into weights."""

from __future__ import annotations

from typing import Any

import numpy as np

from headrace.graph import Tensor, convert_to_tensor, name_scope
from headrace.ops import array, control, math


def hardmax(logits: Any, name: str | None = None) -> Tensor:
    """One where the last axis is largest, and zero elsewhere."""
    with name_scope(name, "Hardmax", [logits]):
        logits = convert_to_tensor(logits, name="logits")
        return array.one_hot(math.argmax(logits, -1), array.shape(logits)[-1], dtype=logits.dtype)


def safe_cumprod(x: Any, *args: Any, **kwargs: Any) -> Tensor:
    """`cumprod` of numbers in [0, 1] by way of logarithms, whose gradient is finite at zero."""
    with name_scope(None, "SafeCumprod", [x]):
        x = convert_to_tensor(x, name="x")
        logs = math.log(math.clip_by_value(x, np.finfo(x.dtype.as_numpy_dtype).tiny, 1))
        return math.exp(math.cumsum(logs, *args, **kwargs))


def monotonic_attention(p_choose_i: Any, previous_attention: Any, mode: str) -> Tensor:
    """The chance that a scan from the previous position stops at each one (Raffel et al., 2017)."""
    stop, start = convert_to_tensor(p_choose_i), convert_to_tensor(previous_attention)
    if mode == "recursive":
        passed = array.pad(1 - stop[:, :-1], [[0, 0], [1, 0]], constant_values=1)
        columns = [array.transpose(passed), array.transpose(start)]
        reached = control.scan(
            lambda q, step: q * step[0] + step[1], columns, array.zeros_like(start[:, 0])
        )
        return stop * array.transpose(reached)
    if mode == "parallel":
        passed = safe_cumprod(1 - stop, axis=1, exclusive=True)
        return stop * passed * math.cumsum(start / math.clip_by_value(passed, 1e-10, 1.0), 1)
    if mode == "hard":
        stop *= math.cumsum(start, 1)
        return stop * math.cumprod(1 - stop, 1, exclusive=True)
    raise ValueError(f"mode must be 'recursive', 'parallel', or 'hard', not {mode!r}.")
