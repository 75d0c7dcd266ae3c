"""Large constants, which are arguments of the programs that use them, and shared among those."""

from __future__ import annotations

import weakref
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from headrace.runtime.planning.ir import Value, walk
from headrace.runtime.planning.stages import Stage
from headrace.runtime.xla.tracer import FOLD_LIMIT


@dataclass
class Placed:
    """A constant on a device. On the CPU an aligned one is the graph's own memory."""

    source: np.ndarray  # so that no other array gets its id
    array: Any


_placed: weakref.WeakValueDictionary[Any, Placed] = weakref.WeakValueDictionary()


def large(stage: Stage) -> list[Value]:
    used = {value: None for node in walk(stage.nodes) for value in node.inputs}
    arrays = {value: stage.constants[value] for value in used if value in stage.constants}
    return [
        value
        for value, array in arrays.items()
        if array.size > FOLD_LIMIT and any(array.strides) and array.dtype != object
    ]


def placed(constant: np.ndarray, sharding: Any) -> Placed:
    """It is shared for as long as anyone keeps the result."""
    if (found := _placed.get(key := (id(constant), sharding))) is None:
        found = _placed[key] = Placed(constant, put(constant, sharding))
    return found


def put(array: Any, sharding: Any) -> Any:
    with jax.ensure_compile_time_eval():  # a signal's handler may run a step while one is traced
        return jax.device_put(array, sharding)
