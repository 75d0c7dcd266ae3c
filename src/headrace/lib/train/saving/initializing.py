"""`init_from_checkpoint`: variables whose initializers read a checkpoint."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from headrace.base.files import AnyPath
from headrace.base.shapes import TensorShape
from headrace.formats import checkpoint
from headrace.graph import Tensor, init_scope
from headrace.graph.scopes import device
from headrace.lib.train.saving.reading import checkpoint_prefix
from headrace.lib.train.saving.saveables import VariableSaveable, on_cpu
from headrace.lib.variables import PartitionedVariable, Variable
from headrace.lib.variables.store import default_store
from headrace.ops.checkpoints import RestoreV2


def init_from_checkpoint(ckpt_dir_or_file: AnyPath, assignment_map: Mapping[str, Any]) -> None:
    """Replace the initializers of variables with ones that read a checkpoint.

    `assignment_map` takes a name in the checkpoint to a variable, a list of the parts of one, or
    the name of one from `get_variable`. Or it takes a scope there to a scope here, each ending in
    a slash; `"/"` is the root.
    """
    pairs = [pair for key in sorted(assignment_map) for pair in _pairs(key, assignment_map[key])]
    initialize(checkpoint_prefix(ckpt_dir_or_file), pairs)


def initialize(prefix: str, pairs: Sequence[tuple[str, Variable]]) -> None:
    """Make each variable start from the tensor of that name. All that do not fit are listed."""
    reader = checkpoint.open_reader(prefix)
    faults = dict.fromkeys(_fault(reader, name, variable) for name, variable in pairs)
    if any(faults):
        raise ValueError("\n".join(filter(None, faults)))
    for name, variable in pairs:
        _initialize_from(reader.prefix, name, variable)


def _pairs(saved: str, target: Any) -> Iterator[tuple[str, Variable]]:
    """The variables that one entry of the map stands for, each after its saved name."""
    store = default_store()
    if isinstance(target, str):
        target = store.shared.get(target, store.partitioned.get(target, target))
    if isinstance(target, Variable):
        yield saved, target
    elif isinstance(target, list | tuple | PartitionedVariable):
        yield from ((saved, part) for part in target)
    elif not isinstance(target, str):
        raise TypeError(f"{saved!r} must map to a variable, a name or a scope, not {target!r}.")
    elif not saved.endswith("/"):
        raise ValueError(
            f"Assignment map with scope only name {target} should map to scope only {saved}. "
            f"get_variable has made nothing called {target!r}, and scopes are given as "
            "'scope/': 'other_scope/'."
        )
    else:
        scope = _as_scope(target)
        for name, variable in store.shared.items():
            if name.startswith(scope):
                info = variable._save_slice_info
                inner = (info.full_name if info else name) + "/"
                yield (_as_scope(saved) + inner.removeprefix(scope)).rstrip("/"), variable


def _as_scope(name: str) -> str:
    return (name.rstrip("/") + "/").lstrip("/")


def _fault(reader: checkpoint.Reader, name: str, variable: Variable) -> str | None:
    if name not in reader:
        nearest = ", ".join(checkpoint.nearest_names(name, reader.names()))
        hint = f" Nearest names: {nearest}." if nearest else ""
        return f"Tensor {name} is not found in {reader.prefix} checkpoint.{hint}"
    info = variable._save_slice_info
    shape = TensorShape(info.full_shape) if info else variable.shape
    if not shape.is_compatible_with(reader.shape(name)):
        return (
            f"Shape of variable {info.full_name if info else variable.name} ({shape}) doesn't "
            f"match with shape of tensor {name} ({list(reader.shape(name))}) in {reader.prefix}."
        )
    return None


def _initialize_from(prefix: str, name: str, variable: Variable) -> None:
    spec = variable._save_slice_info.spec if variable._save_slice_info else ""
    with variable.graph.as_default(), init_scope():
        with device(on_cpu(variable.device)):
            (value,) = RestoreV2(
                os.fsencode(prefix),
                [name],
                [spec],
                dtypes=[variable.dtype],
                name="checkpoint_initializer",
            )
        replace_initializer(variable, value)


def replace_initializer(variable: Variable, value: Tensor) -> None:
    assignment = VariableSaveable(variable, "", variable.op.name).restore([value], None)
    variable._initializer_op = getattr(assignment, "op", assignment)
    variable._initial_value = value
