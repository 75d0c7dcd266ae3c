"""The compiler settings for one program."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from headrace.base import logging
from headrace.runtime.state import gpu_settings
from headrace.runtime.state.devices import HOST
from headrace.runtime.xla import backends

#: Options for speed alone, which a JAX that lacks one does without.
_CPU_HINTS = {
    "xla_cpu_prefer_vector_width": 512,
    "xla_backend_optimization_level": 1,  # runs as fast, and compiles sooner
    "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT",
}

#: No kernel whose sums depend on the timing of threads, and no choice of kernels by timing them.
_DETERMINISTIC = {"xla_gpu_deterministic_ops": True, "xla_gpu_exclude_nondeterministic_ops": True}


@contextlib.contextmanager
def tensorflow_semantics(platform: str) -> Iterator[None]:
    """JAX's settings for tracing, whatever the host program has chosen. All are per thread."""
    allows_tf32 = platform == "gpu" and gpu_settings.chosen().allows_tf32
    with (
        jax.enable_x64(True),
        jax.default_matmul_precision("tensorfloat32" if allows_tf32 else "highest"),
        jax.numpy_dtype_promotion("standard"),
        jax.numpy_rank_promotion("allow"),
        jax.disable_jit(False),
        np.errstate(all="ignore"),
    ):
        yield


def _for_results(platform: str) -> dict[str, Any]:
    """Without any of these, results would differ from NumPy's. They override `XLA_FLAGS`."""
    options: dict[str, Any] = {"xla_allow_excess_precision": False}
    if platform == "cpu":
        options |= {"xla_cpu_enable_fast_math": False, "xla_cpu_enable_fast_min_max": False}
        # This pass would drop barriers early. They hide the fences' zeros, and guide fusion and
        # the placing of copies.
        options["xla_disable_hlo_passes"] = "cse_barrier_expander"
    elif platform == "gpu":
        options |= {"xla_gpu_ftz": True, "xla_gpu_enable_fast_min_max": False}
        if gpu_settings.chosen().is_deterministic:
            options |= _DETERMINISTIC
    return options


def compile_program(traced: Any, platform: str) -> Any:
    lowered, needed = traced.lower(), _for_results(platform)
    hints = _CPU_HINTS if platform == "cpu" else {}
    try:
        return lowered.compile(compiler_options=needed | hints)
    except jax.errors.JaxRuntimeError:  # options come and go between versions of JAX
        known = {name: value for name, value in hints.items() if _is_known(name, value)}
        if known == hints:
            raise
    return lowered.compile(compiler_options=needed | known)


@functools.cache
def _is_known(name: str, value: Any) -> bool:
    on_cpu = backends.sharding(HOST)
    try:
        jax.jit(lambda: 0, out_shardings=on_cpu).lower().compile(compiler_options={name: value})
    except jax.errors.JaxRuntimeError as error:
        logging.warning("Compiling without %s, which this JAX refuses: %s", name, error)
        return False
    return True
