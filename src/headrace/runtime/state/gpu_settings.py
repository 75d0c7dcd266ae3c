"""What the environment chooses for the arithmetic of programs that are compiled for a GPU."""

from __future__ import annotations

import os
from typing import NamedTuple

TF32_VARIABLE = "HEADRACE_TF32"
_DETERMINISM_VARIABLES = ("TF_DETERMINISTIC_OPS", "TF_CUDNN_DETERMINISTIC")


class Settings(NamedTuple):
    allows_tf32: bool
    is_deterministic: bool


def chosen() -> Settings:
    """Read each time, since programs set these variables after their imports."""
    return Settings(is_on(TF32_VARIABLE), any([*map(is_on, _DETERMINISM_VARIABLES)]))


def is_on(variable: str) -> bool:
    value = os.environ.get(variable, "")
    if value.lower() not in ("", "0", "false", "1", "true"):
        raise ValueError(f"{variable} is {value!r}; set it to 1 or 0.")
    return value.lower() in ("1", "true")
