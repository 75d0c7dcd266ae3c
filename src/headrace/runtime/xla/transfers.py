"""Getting an array to an accelerator with the room that a program wants, and reshaping it there.

Each is compiled for rooms, and never for true shapes, so these programs too are few.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from headrace.runtime.state.resident import Resident
from headrace.runtime.xla import constants


class DeviceValue(Resident):
    def stack(self, parts: Sequence[Any], count: int) -> DeviceValue:
        """Values of its shape as the first of that many rows, beside it."""
        with jax.enable_x64(True):
            arrays = [sent(part, self.array.shape, self.array.sharding) for part in parts]
            stack = _stacked(arrays + [self.array] * (count - len(parts)))
        return DeviceValue(stack, (count, *self.shape))

    def join(self, count: int) -> DeviceValue:
        """That many of its rows, end to end."""
        (rows, room), length = self.array.shape[:2], self.shape[1]
        places = np.zeros(rows * room, np.int32)
        places[: count * length] = np.add.outer(np.arange(count) * room, range(length)).ravel()
        with jax.enable_x64(True):
            return DeviceValue(_joined(self.array, places), (count * length, *self.shape[2:]))


def sent(value: Any, room: tuple[int, ...], sharding: Any) -> Any:
    """As an argument of that shape. JAX copies the host's arrays as a program is called."""
    if not isinstance(value, Resident):
        return padded(value, room)
    array = value.array if value.array.shape == room else _refitted(value.array, room)
    return array if array.sharding == sharding else constants.put(array, sharding)


def padded(array: np.ndarray, room: tuple[int, ...]) -> np.ndarray:
    if array.shape == room:
        return array
    result = np.zeros(room, array.dtype)
    result[tuple(map(slice, array.shape))] = array
    return result


def fitted(array: Any, room: Sequence[int]) -> Any:
    """Cut off, or padded with zeros, at the end of each axis."""
    if np.shape(array) == tuple(room):
        return array
    widths = [(0, new - old, 0) for old, new in zip(array.shape, room, strict=True)]
    return lax.pad(array, np.zeros((), array.dtype), widths)


_refitted = jax.jit(fitted, static_argnums=1)
_stacked = jax.jit(jnp.stack)


@jax.jit
def _joined(stack: Any, places: Any) -> Any:
    return jnp.take(stack.reshape(len(places), *stack.shape[2:]), places, 0, mode="clip")
