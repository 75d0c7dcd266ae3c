"""The compiler settings for one program."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import jax

from headrace.base import logging
from headrace.runtime.planning.ir import Node, While, walk
from headrace.runtime.state.devices import HOST
from headrace.runtime.xla import backends

#: With no array larger than this many elements, handing work to a thread costs more than it saves.
_SMALL_ARRAY = 2**16
#: The YNN library spreads each product over the threads. Many small ones do better side by side.
_MANY_PRODUCTS, _SMALL_PRODUCT = 32, 2**24


@dataclass
class Sizes:
    """What tracing learns of a program."""

    #: The most elements that any op has computed or written.
    largest_array: int = 0
    #: The multiplications in each matrix product.
    products: list[int] = field(default_factory=list)

    def note_array(self, elements: int) -> None:
        self.largest_array = max(self.largest_array, elements)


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
    return options


def _for_speed(nodes: Sequence[Node], sizes: Sizes) -> dict[str, Any]:
    """For a CPU. Each was chosen by `make bench` on two cores."""
    # xla_cpu_copy_insertion_use_region_analysis would save copying an optimizer's slots, but with
    # the scheduler below it lets an update overwrite a variable that is still to be read.
    options: dict[str, Any] = {"xla_cpu_prefer_vector_width": 512}
    options["xla_backend_optimization_level"] = 1  # runs as fast, and compiles sooner
    is_small = sizes.largest_array <= _SMALL_ARRAY
    if is_small:
        options["xla_disable_hlo_passes"] = "cse_barrier_expander,cpu-parallel-task-assigner"
    if not is_small and any(isinstance(node, While) for node in walk(nodes)):
        # The products of a recurrent step are too small for the YNN library to pay.
        options["xla_cpu_experimental_ynn_fusion_type"] = ""
    else:
        are_many = len(sizes.products) >= _MANY_PRODUCTS and max(sizes.products) <= _SMALL_PRODUCT
        fusions = "" if are_many else "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT"
        options["xla_cpu_experimental_ynn_fusion_type"] = fusions
        options["xla_cpu_scheduler_type"] = "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED"
    return options


def compile_program(traced: Any, nodes: Sequence[Node], sizes: Sizes, platform: str) -> Any:
    lowered, needed = traced.lower(), _for_results(platform)
    hints = _for_speed(nodes, sizes) if platform == "cpu" else {}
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
