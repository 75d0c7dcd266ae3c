"""`Graph`: a set of operations, and the scopes in which new ones are made."""

from __future__ import annotations

import contextlib
import itertools
import pkgutil
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any

from headrace.base import stopwatch, suggestions
from headrace.base.device_spec import DeviceSpec, merge_devices
from headrace.formats import protos
from headrace.graph import defaults, regions, registry
from headrace.graph.evaluation import infer_shapes
from headrace.graph.operation import Operation
from headrace.graph.regions import Construct, Region
from headrace.graph.tensor import Tensor
from headrace.graph.versions import GRAPH_DEF_VERSION

_SERIALS = itertools.count()
_ROOT_NAME = re.compile(r"[A-Za-z0-9.][A-Za-z0-9_.\-/]*")
_INNER_NAME = re.compile(r"[A-Za-z0-9_.\-/]*")


@dataclass
class _ControlBlock:
    """One `control_dependencies` block, and the ops made inside it."""

    after: list[Operation]
    made: set[Operation] = field(default_factory=set)


class Scopes(threading.local):
    """What the `with` blocks of one thread say about new ops."""

    def __init__(self) -> None:
        self.name = ""
        self.container = ""
        self.devices: tuple[Any, ...] = ()
        self.colocation: tuple[Operation, ...] = ()
        self.control: tuple[_ControlBlock, ...] = ()
        self.region: Region | None = None
        self.gradient_overrides: dict[str, str] = {}
        self.attrs: dict[str, Any] = {}

    def setting(self, **values: Any) -> AbstractContextManager[None]:
        return _Setting(self, values)


class _Setting(contextlib.ContextDecorator):
    """Every op enters several of these, and a generator would take three times as long."""

    def __init__(self, scopes: Scopes, values: dict[str, Any]) -> None:
        self._scopes, self._values = scopes, values
        self._outer: list[dict[str, Any]] = []

    def _recreate_cm(self) -> _Setting:
        return _Setting(self._scopes, self._values)

    def __enter__(self) -> None:
        state, before = self._scopes.__dict__, {}
        for key in self._values:
            before[key] = state[key]
        self._outer.append(before)
        state.update(self._values)

    def __exit__(self, *exception: object) -> None:
        self._scopes.__dict__.update(self._outer.pop())


class Graph:
    """A computation: operations, the tensors between them, and named collections."""

    building_function = False

    def __init__(self) -> None:
        self.seed: int | None = None
        #: Tells the graphs of a process apart, for the tasks that are sent their ops.
        self.serial = next(_SERIALS)
        self.scopes = Scopes()
        #: How often an existing op was rewired. Sessions drop their plans when it moves.
        self.edits = 0
        #: For each `tf.function` that was called here, its bodies by signature.
        self.traces: dict[Any, dict[Any, Any]] = {}
        self._ops: dict[str, Operation] = {}
        self._names: dict[str, int] = {}
        self._collections: dict[Any, list[Any]] = {}
        self._unfeedable: set[Tensor] = set()
        self._unfetchable: set[Operation] = set()
        self._finalized = False
        self._lock = threading.RLock()

    # Operations

    def add_op(
        self,
        definition: registry.Op,
        name: str,
        inputs: Sequence[Tensor],
        attrs: dict[str, Any],
        construct: Construct | None = None,
    ) -> Operation:
        """Add an op under its final, unique name, applying the current scopes."""
        self._check_open()
        scopes = self.scopes
        if name in self._ops:
            raise ValueError(f"Duplicate node name in graph: '{name}'")
        inputs = [t if t.op.graph is self else self.capture(t) for t in inputs]
        if construct is None:
            inputs = [regions.reach(tensor, scopes.region, name) for tensor in inputs]
        op = Operation(self, definition, name, inputs, {**scopes.attrs, **attrs})
        op.region, op.construct = scopes.region, construct
        for output, dims in zip(op.outputs, infer_shapes(op, inputs), strict=True):
            output.dims = dims
        if op.type in scopes.gradient_overrides:
            op.attrs["_gradient_op_type"] = scopes.gradient_overrides[op.type]
        for block in scopes.control:
            if not any(tensor.op in block.made for tensor in inputs):
                op.control_inputs = list(dict.fromkeys(op.control_inputs + block.after))
            block.made.add(op)
        self._place(op)
        for tensor in inputs:
            tensor._consumers.append(op)
        with self._lock:
            self._ops[name] = op
            op._id = len(self._ops)
        if stopwatch.IS_ON:
            stopwatch.note_new_op()
        return op

    def capture(self, tensor: Tensor) -> Tensor:
        """What stands here for a tensor of another graph. Only a function's body has one."""
        raise ValueError(f"{tensor} must be from the same graph as the op's other inputs.")

    def _place(self, op: Operation) -> None:
        edits = self.edits
        for device in reversed(self.scopes.devices):
            if isinstance(device, str):
                op.device = merge_devices(device, op.device)
            else:
                op._set_device(device(op) or "")
        self.edits = edits
        if self.scopes.colocation:
            groups = {g.decode() for o in self.scopes.colocation for g in o.colocation_groups()}
            op.attrs["_class"] = sorted(groups)
            op.device = next((o.device for o in self.scopes.colocation if o.device), op.device)

    def create_op(
        self,
        op_type: str,
        inputs: Sequence[Tensor],
        dtypes: Any = None,
        input_types: Any = None,
        name: str | None = None,
        attrs: dict[str, Any] | None = None,
        op_def: Any = None,
        compute_shapes: bool = True,
        compute_device: bool = True,
    ) -> Operation:
        """Add an op from its type's name, flat inputs and `AttrValue` protos."""
        from headrace.graph import building

        types = [tensor.dtype.base_dtype for tensor in inputs]
        if input_types is not None and types != [wanted.base_dtype for wanted in input_types]:
            raise TypeError(
                f"In op '{name or op_type}', input types ({types}) are not compatible with "
                f"expected types ({input_types})"
            )
        with contextlib.nullcontext() if compute_device else self.device(None):
            return building.create(self, op_type, inputs, dtypes, name, attrs or {})

    def get_operations(self) -> list[Operation]:
        with self._lock:
            return list(self._ops.values())

    def get_operation_by_name(self, name: str) -> Operation:
        if not isinstance(name, str):
            raise TypeError(f"Operation names are strings, not {type(name).__name__}.")
        return self.as_graph_element(name, allow_tensor=False)

    def get_tensor_by_name(self, name: str) -> Tensor:
        if not isinstance(name, str):
            raise TypeError(f"Tensor names are strings, not {type(name).__name__}.")
        return self.as_graph_element(name, allow_operation=False)

    def as_graph_element(
        self, obj: Any, allow_tensor: bool = True, allow_operation: bool = True
    ) -> Any:
        """The tensor or operation of this graph that `obj` is, names or stands for."""
        if not allow_tensor and not allow_operation:
            raise ValueError("allow_tensor and allow_operation can't both be False.")
        if hasattr(obj, "_as_graph_element"):
            obj = obj._as_graph_element()
        if isinstance(obj, str | bytes):
            name = obj if isinstance(obj, str) else obj.decode()
            return self._find(name, allow_tensor, allow_operation)
        kinds = (Tensor,) * allow_tensor + (Operation,) * allow_operation
        if not isinstance(obj, kinds):
            wanted = " or ".join(kind.__name__ for kind in kinds)
            raise TypeError(f"Can not convert a {type(obj).__name__} into a {wanted}.")
        if obj.graph is not self:
            raise ValueError(f"{type(obj).__name__} {obj!r} is not an element of this graph.")
        return obj

    def _find(self, name: str, allow_tensor: bool, allow_operation: bool) -> Tensor | Operation:
        op_name, colon, index = name.partition(":")
        if colon and not allow_tensor:
            raise ValueError(f"Name {name!r} appears to refer to a Tensor, not a Operation.")
        if (colon and not index.isdigit()) or not (colon or allow_operation):
            raise ValueError(
                f"The name {name!r} does not refer to a Tensor. Tensor names must be of the form "
                f'"<op_name>:<output_index>", such as "{op_name}:0".'
            )
        op = self._ops.get(op_name)
        if op is None:
            what = "a Tensor which does not exist" if colon else "an Operation not in the graph"
            message = f"The name {name!r} refers to {what}."
            raise KeyError(suggestions.with_similar(message, "operations", op_name, self._ops))
        if colon and int(index) >= len(op.outputs):
            raise KeyError(
                f"The name {name!r} refers to a Tensor which does not exist. The operation "
                f"{op_name!r} has {len(op.outputs)} outputs."
            )
        return op.outputs[int(index)] if colon else op

    def as_graph_def(self, from_version: int | None = None, add_shapes: bool = False) -> Any:
        """The graph as a `GraphDef`; with `from_version`, only the ops added since."""
        # By name, since an export spells some ops out in others, and so is built on the graph.
        export = pkgutil.resolve_name("headrace.ops.exporting.graphs:graph_def")
        return export(self, from_version or 0, add_shapes)

    @property
    def version(self) -> int:
        return len(self._ops)

    @property
    def graph_def_versions(self) -> Any:
        return protos.VersionDef(producer=GRAPH_DEF_VERSION)

    @property
    def finalized(self) -> bool:
        return self._finalized

    def finalize(self) -> None:
        """Make the graph read-only."""
        self._finalized = True

    def _unsafe_unfinalize(self) -> None:
        self._finalized = False

    def _check_open(self) -> None:
        if self._finalized:
            raise RuntimeError("Graph is finalized and cannot be modified.")

    def prevent_feeding(self, tensor: Tensor) -> None:
        self._unfeedable.add(tensor)

    def is_feedable(self, tensor: Tensor) -> bool:
        return tensor not in self._unfeedable and not any(regions.loops(tensor.op.region))

    def prevent_fetching(self, op: Operation) -> None:
        self._unfetchable.add(op)

    def is_fetchable(self, tensor_or_op: Tensor | Operation) -> bool:
        op = tensor_or_op.op if isinstance(tensor_or_op, Tensor) else tensor_or_op
        return op not in self._unfetchable and not any(regions.loops(op.region))

    # Collections

    def add_to_collection(self, name: Any, value: Any) -> None:
        self._check_open()
        self.get_collection_ref(name).append(value)

    def add_to_collections(self, names: Any, value: Any) -> None:
        for name in [names] if isinstance(names, str) else dict.fromkeys(names):
            self.add_to_collection(name, value)

    def get_collection_ref(self, name: Any) -> list[Any]:
        """The collection's own list, made if there is none."""
        return self._collections.setdefault(name, [])

    def get_collection(self, name: Any, scope: str | None = None) -> list[Any]:
        """A copy of the collection; with `scope`, the items whose name starts with that regex."""
        items = list(self._collections.get(name, ()))
        if scope is None:
            return items
        pattern = re.compile(scope)
        return [item for item in items if hasattr(item, "name") and pattern.match(item.name)]

    def get_all_collection_keys(self) -> list[str]:
        return [key for key in self._collections if isinstance(key, str)]

    @property
    def collections(self) -> list[Any]:
        return list(self._collections)

    def clear_collection(self, name: Any) -> None:
        self._check_open()
        self._collections.pop(name, None)

    # Scopes

    def as_default(self) -> AbstractContextManager[Graph]:
        return defaults.pushed(defaults.STACKS.graphs, self)

    def switch_to_thread_local(self) -> None:
        """Scopes already belong to their thread, so there is nothing to switch."""

    def unique_name(self, name: str, mark_as_used: bool = True) -> str:
        """`name` in the current scope, numbered if it is taken. Case does not tell names apart."""
        if self.scopes.name:
            name = f"{self.scopes.name}/{name}"
        key = name.lower()
        with self._lock:
            number = self._names.get(key, 0)
            if mark_as_used:
                self._names[key] = number + 1
            if number:
                while f"{key}_{number}" in self._names:
                    number += 1
                if mark_as_used:
                    self._names[f"{key}_{number}"] = 1
                name = f"{name}_{number}"
        return name

    def claim_names(self, names: Sequence[str]) -> list[str]:
        """Reserve these full names for new ops. One that an op has already is numbered."""
        with self._lock, self.scopes.setting(name=""):
            for name in names:
                while name and name.lower() not in self._names:  # its scopes are taken too
                    self._names[name.lower()] = 1
                    name = name.rpartition("/")[0]
            return [self.unique_name(name) if name in self._ops else name for name in names]

    def scope_name(self, name: str | bytes | None) -> str:
        """The full name that entering `name_scope(name)` takes."""
        if not name:
            return ""
        if isinstance(name, bytes):
            name = name.decode()
        if not isinstance(name, str):
            raise TypeError(f"A name must be a string, not {name!r}")
        if not (_INNER_NAME if self.scopes.name else _ROOT_NAME).fullmatch(name):
            raise ValueError(
                f"'{name}' is not a valid scope name: use letters, digits and _ . - / only."
            )
        return name[:-1] if name.endswith("/") else self.unique_name(name)

    @contextlib.contextmanager
    def name_scope(self, name: str | None) -> Iterator[str]:
        scope = self.scope_name(name)
        with self.scopes.setting(name=scope):
            yield scope and scope + "/"

    def get_name_scope(self) -> str:
        return self.scopes.name

    def device(
        self, device_name_or_function: str | DeviceSpec | Callable[[Operation], Any] | None
    ) -> AbstractContextManager[None]:
        device = device_name_or_function
        if device is None:
            return self.scopes.setting(devices=())
        if not callable(device):
            spec = device if isinstance(device, DeviceSpec) else DeviceSpec.from_string(device)
            device = spec.to_string()
        return self.scopes.setting(devices=(*self.scopes.devices, device))

    def colocate_with(self, op: Any, ignore_existing: bool = False) -> AbstractContextManager[None]:
        if op is None and not ignore_existing:
            raise ValueError("Trying to reset colocation (op is None) needs ignore_existing=True")
        kept = () if ignore_existing else self.scopes.colocation
        added = () if op is None else (self._operation_of(op),)
        return self.scopes.setting(devices=(), colocation=kept + added)

    def control_dependencies(
        self, control_inputs: Iterable[Any] | None
    ) -> AbstractContextManager[None]:
        """New ops run after these. `None` drops all dependencies, and leaves any cond or loop."""
        if control_inputs is None:
            return self.scopes.setting(control=(), region=None)
        after = [self._operation_of(item) for item in control_inputs]
        after = [op if op.graph is self else self.capture_control(op) for op in after]
        block = _ControlBlock(list(dict.fromkeys(after)))
        return self.scopes.setting(control=(*self.scopes.control, block))

    def capture_control(self, op: Operation) -> Operation:
        """What stands here for a control dependency on an op of another graph."""
        raise ValueError(f"Operation {op!r} is not an element of this graph.")

    def _operation_of(self, item: Any) -> Operation:
        if isinstance(item, str):
            item = self.as_graph_element(item)
        op = getattr(item, "op", item)
        if not isinstance(op, Operation):
            raise TypeError(f"Can not convert a {type(item).__name__} into a Tensor or Operation.")
        return op

    def container(self, container_name: str) -> AbstractContextManager[None]:
        return self.scopes.setting(container=container_name)

    def gradient_override_map(self, op_type_map: dict[str, str]) -> AbstractContextManager[None]:
        """Ops of the given types made here use the gradient registered under another name."""
        if not isinstance(op_type_map, dict) or not all(
            isinstance(name, str) for pair in op_type_map.items() for name in pair
        ):
            raise TypeError("op_type_map must be a dictionary mapping strings to strings")
        return self.scopes.setting(
            gradient_overrides={**self.scopes.gradient_overrides, **op_type_map}
        )
