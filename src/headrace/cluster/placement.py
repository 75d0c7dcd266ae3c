"""Decides which task runs each op."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from headrace.base import dtypes, errors
from headrace.base.device_spec import DeviceSpec
from headrace.cluster.task import task_name
from headrace.formats.cluster_spec import ClusterSpec
from headrace.graph import Operation, Tensor
from headrace.graph.storage import declared_by


class TaskPlacer:
    """An op that names no task runs on `home`, the session's target."""

    def __init__(self, cluster: ClusterSpec, home: str, filters: Sequence[str], soft: bool) -> None:
        self.home, self._soft = home, soft
        every = {
            task_name(job, index): cluster.task_address(job, index)
            for job in sorted(cluster.jobs)
            for index in cluster.task_indices(job)
        }
        #: The address of each task that the session may use.
        self.addresses = {
            name: address
            for name, address in every.items()
            if name == home or not filters or any(_matches(name, f) for f in filters)
        }
        self._named: dict[str, str] = {}

    def named_by(self, op: Operation) -> str:
        """The task that the op's device names."""
        if op.wanted_device not in self._named:
            fitting = [
                name for name in (self.home, *self.addresses) if _matches(name, op.wanted_device)
            ]
            if not fitting and not self._soft:
                raise errors.InvalidArgumentError.of(
                    f"Cannot assign a device for operation {op.name}: it was explicitly assigned "
                    f"to {op.wanted_device} but available tasks are {list(self.addresses)}. Check "
                    "the cluster spec, and the session's device_filters."
                ).attach(op)
            self._named[op.wanted_device] = fitting[0] if fitting else self.home
        return self._named[op.wanted_device]

    def assign(self, ops: Iterable[Operation]) -> dict[Operation, str]:
        """The task of each op, given inputs first. An op on a resource goes to that resource."""
        tasks: dict[Operation, str] = {}
        anchors: dict[Tensor, str] = {}
        for op in ops:
            anchored = [t for t in op.inputs if t in anchors and _draws(t, op)]
            tasks[op] = task = anchors[anchored[0]] if anchored else self.named_by(op)
            if others := [t for t in anchored if anchors[t] != task]:
                raise errors.InvalidArgumentError.of(
                    f"Cannot colocate nodes: '{op.name}' uses '{anchored[0].op.name}' on {task} "
                    f"and '{others[0].op.name}' on {anchors[others[0]]}. Put them on one task."
                ).attach(op)
            for output in op.outputs:
                is_state = output.dtype.is_ref or output.dtype is dtypes.resource
                if is_state or declared_by(output) or (anchored and op.definition.defers_read):
                    anchors[output] = task
        return tasks


def _draws(state: Tensor, user: Operation) -> bool:
    """Whether `user` must run where the variable or resource `state` is."""
    kind = user.definition
    if state.dtype is dtypes.resource or kind.defers_read:
        return True
    is_first = state is user.inputs[0]
    return is_first and bool(kind.reads or kind.writes or kind.takes_little)


def _matches(task: str, device: str) -> bool:
    spec = DeviceSpec.from_string(device).replace(device_type=None, device_index=None)
    return DeviceSpec.from_string(task).make_merged_spec(spec).to_string() == task
