"""`Operation`: one node of a graph."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from headrace.base.device_spec import merge_devices
from headrace.graph import defaults, node_defs, origin
from headrace.graph.attrs import public_attr
from headrace.graph.tensor import Tensor

if TYPE_CHECKING:
    from headrace.graph.graph import Graph
    from headrace.graph.regions import Construct, Region
    from headrace.graph.registry import Op


class Operation:
    """A computation on tensors. Op functions such as `tf.matmul` make them."""

    def __init__(
        self,
        graph: Graph,
        definition: Op,
        name: str,
        inputs: Sequence[Tensor],
        attrs: dict[str, Any],
    ) -> None:
        self.graph = graph
        self.definition = definition
        self.type = definition.name
        self.name = name
        self.inputs = tuple(inputs)
        self.attrs = attrs
        self.control_inputs: list[Operation] = []
        self.device = ""
        #: The branch or loop that the op is in.
        self.region: Region | None = None
        #: The cond or loop of which the op is a boundary (a Merge, Enter, Exit or History).
        self.construct: Construct | None = None
        #: Replaces the gradient of the op's type.
        self.gradient_function: Callable[..., Any] | None = None
        self.frames = origin.capture()
        self._id = 0
        types = [dtype for arg in definition.schema.outputs for dtype in arg.dtypes(attrs)]
        self.outputs = [Tensor(self, index, dtype) for index, dtype in enumerate(types)]

    def values(self) -> tuple[Tensor, ...]:
        return tuple(self.outputs)

    def get_attr(self, name: str) -> Any:
        """An attribute as TensorFlow gives it: strings as bytes, shapes and tensors as protos."""
        if name not in self.attrs:
            raise ValueError(f"Operation '{self.name}' has no attr named '{name}'.")
        return public_attr(self, name)

    def colocation_groups(self) -> list[bytes]:
        return [group.encode() for group in self.attrs.get("_class", [f"loc:@{self.name}"])]

    @property
    def wanted_device(self) -> str:
        """Its device, or that of an op that it is colocated with, which may have come later."""
        for group in self.attrs.get("_class", ()):
            leader = self.graph._ops.get(group.removeprefix("loc:@"))
            if leader is not None and leader.device:
                return merge_devices(self.device, leader.device)
        return self.device

    @property
    def node_def(self) -> Any:
        return node_defs.node_def(self)

    @property
    def op_def(self) -> Any:
        return node_defs.op_def(self.definition)

    @property
    def traceback(self) -> list[tuple[str, int, str, str]]:
        return origin.entries(self.frames)

    def origin(self) -> str:
        """The lines of the user's program that made the op."""
        return origin.describe(self.frames)

    def run(self, feed_dict: Any = None, session: Any = None) -> None:
        """Run the op in `session` or the default one."""
        session = defaults.session_for(self.graph, session, "execute operation using `run()`")
        session.run(self, feed_dict)

    # Libraries in the wild rewire graphs through these names.

    def _set_device(self, device: Any) -> None:
        self.device = device if isinstance(device, str) else device.to_string()
        self.graph.edits += 1

    def _add_control_input(self, op: Operation) -> None:
        self._add_control_inputs([op])

    def _add_control_inputs(self, ops: Iterable[Operation]) -> None:
        self.control_inputs.extend(op for op in ops if op not in self.control_inputs)
        self.graph.edits += 1

    def _update_input(self, index: int, tensor: Tensor) -> None:
        self.inputs[index]._consumers.remove(self)
        self.inputs = (*self.inputs[:index], tensor, *self.inputs[index + 1 :])
        tensor._consumers.append(self)
        self.graph.edits += 1

    def __repr__(self) -> str:
        return f"<tf.Operation '{self.name}' type={self.type}>"

    def __str__(self) -> str:
        return str(self.node_def)
