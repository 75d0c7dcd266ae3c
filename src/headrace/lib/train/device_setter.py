"""`replica_device_setter`: puts a model's state on parameter servers, and the rest on a worker."""

from __future__ import annotations

import hashlib
import itertools
from collections.abc import Callable, Iterable
from typing import Any

from headrace.base.device_spec import DeviceSpec, merge_devices
from headrace.base.shapes import as_shape
from headrace.formats.cluster_spec import ClusterSpec
from headrace.graph import Operation

Strategy = Callable[[Operation], int]

STANDARD_PS_OPS = (
    "Variable", "VariableV2", "AutoReloadVariable", "MutableHashTable", "MutableHashTableV2",
    "MutableHashTableOfTensors", "MutableHashTableOfTensorsV2", "MutableDenseHashTable",
    "MutableDenseHashTableV2", "VarHandleOp", "BoostedTreesEnsembleResourceHandleOp",
    "BoostedTreesQuantileStreamResourceHandleOp", "ResourceConditionalAccumulator",
)  # fmt: skip

# An early name stands for the ops that replaced it too: those with "V2" added, and these.
_SUCCESSORS = {
    "Variable": "VarHandleOp",
    "ConditionalAccumulator": "ResourceConditionalAccumulator",
}


class RoundRobinStrategy:
    """Gives the tasks in turn."""

    def __init__(self, num_tasks: int) -> None:
        self._tasks = itertools.cycle(range(num_tasks))

    def __call__(self, op: Operation) -> int:
        return next(self._tasks)


class RandomStrategy:
    """Gives a task by a hash of the op's name, so the order in which ops are made is free."""

    def __init__(self, num_ps_tasks: int, seed: int = 0) -> None:
        self._num_tasks, self._seed = num_ps_tasks, seed

    def __call__(self, op: Operation) -> int:
        digest = hashlib.md5(f"{op.name}_{self._seed:d}".encode(), usedforsecurity=False)
        return int(digest.hexdigest(), 16) % self._num_tasks


class GreedyLoadBalancingStrategy:
    """Gives the task that has the least load so far. `load_fn(op)` is what an op adds."""

    def __init__(self, num_tasks: int, load_fn: Callable[[Operation], float]) -> None:
        self._loads, self._load_fn = [0.0] * num_tasks, load_fn

    def __call__(self, op: Operation) -> int:
        task = self._loads.index(min(self._loads))
        self._loads[task] += self._load_fn(op)
        return task


def byte_size_load_fn(op: Operation) -> int:
    """The bytes of a variable, or of the one output of another op."""
    if len(op.outputs) != 1:
        raise ValueError(f"Op {op.name} must have a single output, not {len(op.outputs)}.")
    dtype, shape = op.outputs[0].dtype, op.outputs[0].shape
    if op.type == "VarHandleOp":  # whose output is only a handle
        dtype, shape = op.attrs["dtype"], as_shape(op.attrs["shape"])
    if (size := shape.num_elements()) is None:
        raise ValueError(f"The size of {op.name} is unknown: its shape is {shape}.")
    return size * dtype.size


class ReplicaDeviceChooser:
    """Completes the device of each op. What the op's own device already says is kept."""

    def __init__(
        self,
        ps_tasks: int,
        ps_device: str | None,
        worker_device: str | None,
        merge_devices: bool,
        ps_ops: Iterable[str],
        ps_strategy: Strategy,
    ) -> None:
        self._ps_device = (ps_device or "") if ps_tasks else ""
        self._worker_device = worker_device or ""
        self._merge_devices, self._ps_strategy = merge_devices, ps_strategy
        self._ps_ops = {
            kind for name in ps_ops for kind in (name, f"{name}V2", _SUCCESSORS.get(name, name))
        }

    def device_function(self, op: Any) -> str:
        """`op` is an `Operation` or a `NodeDef`."""
        own = op.device or ""
        if own and not self._merge_devices:
            return own
        kind = op.type if hasattr(op, "type") else op.op
        if not self._ps_device or kind not in self._ps_ops:
            return merge_devices(self._worker_device, own)
        server = DeviceSpec.from_string(self._ps_device)
        # An op that asks for another job takes no turn, and no task number, of this one.
        if server.job and DeviceSpec.from_string(own).job in (None, server.job):
            server.task = self._ps_strategy(op)
        return merge_devices(server.to_string(), own)


def replica_device_setter(
    ps_tasks: int = 0,
    ps_device: str = "/job:ps",
    worker_device: str = "/job:worker",
    merge_devices: bool = True,
    cluster: Any = None,
    ps_ops: Iterable[str] | None = None,
    ps_strategy: Strategy | None = None,
) -> Callable[[Operation], str] | None:
    """A function for `tf.device`, or None if there are no parameter servers.

    Ops of the types in `ps_ops` go to the task of `ps_device` that `ps_strategy(op)` gives; by
    default, variables and mutable tables go to each in turn. `cluster` overrides `ps_tasks`.
    """
    if cluster is not None:
        jobs = ClusterSpec(cluster).as_dict()
        ps_tasks = len(jobs.get(DeviceSpec.from_string(ps_device).job or "", ()))
    if not ps_tasks:
        return None
    if isinstance(ps_ops, str):
        raise TypeError(f"ps_ops must be a list of op types, such as [{ps_ops!r}].")
    if ps_strategy is None:
        ps_strategy = RoundRobinStrategy(ps_tasks)
    if not callable(ps_strategy):
        raise TypeError("ps_strategy must be callable: it is given an op, and gives a task index.")
    kinds = STANDARD_PS_OPS if ps_ops is None else ps_ops
    return ReplicaDeviceChooser(
        ps_tasks, ps_device, worker_device, merge_devices, kinds, ps_strategy
    ).device_function
