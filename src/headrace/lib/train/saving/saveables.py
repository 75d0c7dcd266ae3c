"""What a `Saver` saves: variables, and anything else that is a `SaveableObject`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from headrace.base import dtypes, nest
from headrace.base.device_spec import merge_devices
from headrace.base.shapes import TensorShape
from headrace.graph import Tensor
from headrace.lib.variables import PartitionedVariable, RefVariable, ResourceVariable, Variable
from headrace.ops import array, state
from headrace.ops.basics import identity


class SaveSpec:
    """One tensor of a checkpoint. `tensor` may be a function, given `dtype` and `device`."""

    def __init__(
        self,
        tensor: Any,
        slice_spec: str,
        name: str,
        dtype: Any = None,
        device: str | None = None,
    ) -> None:
        if callable(tensor) and (dtype is None or device is None):
            raise AssertionError("A SaveSpec whose tensor is a function needs a dtype and device.")
        self._tensor = tensor
        self.slice_spec, self.name = slice_spec, name
        self.dtype = dtypes.as_dtype(self._tensor.dtype if dtype is None else dtype)
        self.device = self._tensor.device if device is None else device

    @property
    def tensor(self) -> Tensor:
        return self._tensor() if callable(self._tensor) else self._tensor


class SaveableObject:
    """State that is saved as the tensors of `specs`, and knows how to take them back.

    `op` is whatever identifies the state. A default `Saver` saves those that are in the
    collection `GraphKeys.SAVEABLE_OBJECTS`.
    """

    def __init__(self, op: Any, specs: Sequence[SaveSpec], name: str) -> None:
        self.op, self.specs, self.name = op, specs, name

    @property
    def device(self) -> str:
        return self.specs[0].device

    def restore(self, restored_tensors: Sequence[Tensor], restored_shapes: Any) -> Any:
        """An op that sets the state. `restored_shapes` is None unless the saver reshapes."""
        raise ValueError(f"{type(self).__name__} must define restore().")


class VariableSaveable(SaveableObject):
    """A variable of either kind, given as itself, its reference or a read of it."""

    def __init__(self, var: Any, slice_spec: str, name: str) -> None:
        if isinstance(var, ResourceVariable):
            holder, value = var.handle, var._as_graph_element()
        elif isinstance(var, RefVariable):
            holder = value = var._ref()
        elif isinstance(var, Tensor) and var.op.type == "ReadVariableOp":
            holder, value = var.op.inputs[0], var
        elif isinstance(var, Tensor) and var.op.type == "VariableV2":
            holder = value = var
        else:
            raise TypeError(f"Variable to save is not a Variable: {var!r}")
        self.shape: TensorShape = value.shape
        super().__init__(holder, [SaveSpec(value, slice_spec, name, device=holder.device)], name)

    def restore(self, restored_tensors: Sequence[Tensor], restored_shapes: Any) -> Any:
        (value,) = restored_tensors
        is_sized = self.shape.is_fully_defined()
        if restored_shapes is not None:
            value = array.reshape(value, restored_shapes[0])
        elif is_sized:
            value.set_shape(self.shape)  # which has RestoreV2 check it before anything is assigned
        if self.op.dtype.is_ref:
            return state.Assign(self.op, value, validate_shape=is_sized and restored_shapes is None)
        with self.op.graph.device(self.device):
            return state.AssignVariableOp(self.op, identity(value))


def on_cpu(device: str) -> str:
    """The first CPU of the task that has `device`."""
    return merge_devices(device, "/device:CPU:0")


def op_list_to_dict(op_list: Any) -> dict[str, Any]:
    """The items by the names that they are saved under. A partitioned variable's is a list."""
    if isinstance(op_list, Tensor | Variable | str) or not hasattr(op_list, "__iter__"):
        raise TypeError(f"Variables to save should be passed in a dict or a list: {op_list}")
    named: dict[str, Any] = {}
    for item in nest.flatten(list(op_list)):
        for one in item if isinstance(item, PartitionedVariable) else [item]:
            slice_info = getattr(one, "_save_slice_info", None)
            name = slice_info.full_name if slice_info else _own_name(one)
            taken = named.setdefault(name, [] if slice_info else one)
            if slice_info and isinstance(taken, list):
                taken += [] if any(part is one for part in taken) else [one]
            elif taken is not one:
                raise ValueError(f"At least two variables have the same name: {name}")
    return named


def _own_name(item: Any) -> str:
    if isinstance(item, SaveableObject):
        return item.name
    return VariableSaveable(item, "", "").op.op.name


def saveables_of(var_list: Any) -> list[SaveableObject]:
    """What any form of `var_list` stands for, in the order of the names."""
    named = var_list if isinstance(var_list, Mapping) else op_list_to_dict(var_list)
    if not all(isinstance(name, str) for name in named):
        raise TypeError(
            f"The keys of var_list are the names in the checkpoint, as strings, not {list(named)}."
        )
    saveables: dict[int, SaveableObject] = {}
    for name in sorted(named):
        for saveable in saveables_named(name, named[name]):
            if (earlier := saveables.setdefault(id(saveable.op), saveable)) is not saveable:
                raise ValueError(
                    f"The same saveable will be restored with two names: {earlier.name} and {name}"
                )
    return list(saveables.values())


def saveables_named(name: str, item: Any) -> Iterator[SaveableObject]:
    if isinstance(item, SaveableObject):
        yield item
    elif isinstance(item, list | tuple | PartitionedVariable):
        infos: list[Any] = [getattr(part, "_save_slice_info", None) for part in item]
        if not all(infos):
            raise ValueError(f"Slices must all be slices of a partitioned variable: {name}")
        if len({info.full_name for info in infos}) > 1:
            raise ValueError(f"Slices must all be from the same tensor: {name}")
        for part, info in zip(item, infos, strict=True):
            yield VariableSaveable(part, info.spec, name)
    else:
        yield VariableSaveable(item, "", name)
