"""The host's side of a compiled loop: batches go in as one stack, and results come out as one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from headrace.base import dtypes, errors, nest
from headrace.graph import Tensor, convert_to_tensor
from headrace.lib.train.hooks import SessionRunArgs, SessionRunHook
from headrace.ops import basics

#: A loop is cut short where its batches would take more memory than this.
_MOST_STACK_BYTES = 256 << 20


class Feeder(SessionRunHook):
    """Before each run, reads the batches of a loop and feeds them to `stacks`.

    Each of `sources` is a pair of features and labels that gives a shard its batch. With
    `split_axes`, the one source is split among the shards. `steps_left(session)` bounds a loop.
    """

    def __init__(
        self,
        sources: Sequence[Any],
        shards: int,
        split_axes: Any,
        iterations: int,
        steps_left: Callable[[Any], float],
        padded_size: int | None = None,
    ) -> None:
        self._structure = sources[0]
        self._sources = [_tensors(source) for source in sources]
        self._shards, self._iterations, self._steps_left = shards, iterations, steps_left
        self._axes = None if split_axes is None else self._flat_axes(split_axes)
        self._padded_size = padded_size
        self._pending: list[np.ndarray] | None = None
        #: How many rows of the step's batch are not padding.
        self.rows = basics.placeholder(dtypes.int32, [], "rows")
        #: For each input tensor, its values by shard and then by step.
        self.stacks = [
            basics.placeholder(tensor.dtype, self._stack_dims(tensor, number), "infeed")
            for number, tensor in enumerate(self._sources[0])
        ]
        #: The steps of the latest run.
        self.steps = 0

    def packed(self, tensors: Sequence[Tensor]) -> Any:
        """Features and labels, from a tensor for each of `stacks`."""
        remaining = iter(tensors)
        return nest.map_structure(lambda t: None if t is None else next(remaining), self._structure)

    def before_run(self, run_context: Any) -> SessionRunArgs:
        session = run_context.session
        batches = [self._pending or self._next_batch(session)]
        self._pending = None
        fitting = _MOST_STACK_BYTES // max(1, sum(part.nbytes for part in batches[0]))
        length = min(self._iterations, fitting, self._steps_left(session))
        while len(batches) < length:
            try:
                batch = self._next_batch(session)
            except errors.OutOfRangeError:
                break
            if any(new.shape != old.shape for new, old in zip(batch, batches[0], strict=True)):
                self._pending = batch
                break
            batches.append(batch)
        self.steps = len(batches)
        values = [np.stack(parts, 1) for parts in zip(*batches, strict=True)]
        feeds = dict(zip(self.stacks, values, strict=True))
        return SessionRunArgs(None, {**feeds, self.rows: self._rows})

    def _next_batch(self, session: Any) -> list[np.ndarray]:
        """One step's value of each input, with a leading axis of shards."""
        drawn = [session.run(source) for source in self._sources]
        self._rows = 0
        if self._axes is not None:
            return [self._split(*pair) for pair in zip(drawn[0], self._axes, strict=True)]
        if any(len({np.shape(part) for part in parts}) > 1 for parts in zip(*drawn, strict=True)):
            raise ValueError(
                "The shards' batches of one step differ in shape. Pad the examples to one length, "
                "and batch with drop_remainder=True."
            )
        return [np.stack(parts) for parts in zip(*drawn, strict=True)]

    def _split(self, value: np.ndarray, axis: int) -> np.ndarray:
        self._rows = rows = value.shape[axis]
        if self._padded_size is not None:
            size = max(self._padded_size, -(-rows // self._shards) * self._shards)
            value = value.take(np.arange(size) % rows, axis)
        elif rows % self._shards:
            raise ValueError(
                f"A batch of {rows} cannot be split among {self._shards} shards. Batch by "
                'params["batch_size"], with drop_remainder=True.'
            )
        return np.stack(np.split(value, self._shards, axis))

    def _flat_axes(self, axes: Any) -> list[int]:
        flat: list[int] = []
        for part, own in zip(self._structure, axes, strict=True):
            count = 0 if part is None else len(nest.flatten(part))
            flat += nest.flatten(own) if nest.is_sequence(own) else [own or 0] * count
        return flat

    def _stack_dims(self, tensor: Tensor, number: int) -> list[int | None] | None:
        if tensor.dims is None:
            return None
        sizes = list(tensor.dims)
        if self._axes is not None:
            if not sizes:
                raise ValueError(f"The input {tensor.name} has no batch axis to split.")
            whole = sizes[self._axes[number]] or self._padded_size
            sizes[self._axes[number]] = whole and -(-whole // self._shards)
        return [self._shards, None, *sizes]


def _tensors(source: Any) -> list[Tensor]:
    tensors = [part for part in nest.flatten(source) if part is not None]
    for tensor in tensors:
        if hasattr(tensor, "dense_shape") or getattr(tensor, "dtype", None) == dtypes.string:
            raise TypeError(
                f"With use_tpu=True the inputs must be dense tensors of numbers, not {tensor}. "
                "Turn it into ids in input_fn, or leave it out."
            )
    return [convert_to_tensor(tensor) for tensor in tensors]


class Outfeed(SessionRunHook):
    """Hands a loop's results to ops on the host, one step at a time.

    `stacks` have an axis of steps first. `tensors` stand for one step's values in the host's ops.
    """

    def __init__(self, stacks: Any, every_n_steps: int = 1) -> None:
        self._stacks, self._every_n_steps, self._step = nest.flatten(stacks), every_n_steps, 0
        self._feeds = [basics.placeholder(s.dtype, s.shape[1:], "outfeed") for s in self._stacks]
        self.tensors = nest.pack_sequence_as(stacks, self._feeds)
        self.ops: Any = []

    def before_run(self, run_context: Any) -> SessionRunArgs:
        return SessionRunArgs(self._stacks)

    def after_run(self, run_context: Any, run_values: Any) -> None:
        for values in zip(*run_values.results, strict=True):
            if self._step % self._every_n_steps == 0:
                run_context.session.run(self.ops, dict(zip(self._feeds, values, strict=True)))
            self._step += 1
