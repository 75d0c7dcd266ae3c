"""The compiler settings for one program."""

from __future__ import annotations

from typing import Any

import jax

_FOR_CPU = {
    # Without this an optimizer's slots are copied on every step, before they are overwritten.
    "xla_cpu_copy_insertion_use_region_analysis": True,
    "xla_cpu_prefer_vector_width": 512,
}


def compile_program(traced: Any, platform: str) -> Any:
    lowered = traced.lower()
    if platform != "cpu":
        return lowered.compile()
    try:
        return lowered.compile(compiler_options=_FOR_CPU)
    except jax.errors.JaxRuntimeError:  # option names change between versions of JAX
        return lowered.compile()
