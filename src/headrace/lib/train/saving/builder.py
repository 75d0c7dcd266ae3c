"""Builds the ops that save and restore, under the names that TensorFlow gives them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from headrace.formats import protos
from headrace.formats.checkpoint.leftovers import SHARDS_FOLDER
from headrace.graph import Operation, Tensor, control_dependencies, name_scope
from headrace.graph.scopes import device
from headrace.lib.train.saving import saveables as saveable_kinds
from headrace.lib.train.saving.saveables import on_cpu, saveables_of
from headrace.ops import array, basics, checkpoints

V1, V2 = 1, 2

Saveables = Sequence[saveable_kinds.SaveableObject]


class BaseSaverBuilder:
    """A subclass may replace `save_op`, and `restore_op` or `bulk_restore`."""

    SaveSpec = saveable_kinds.SaveSpec
    SaveableObject = saveable_kinds.SaveableObject
    VariableSaveable = ResourceVariableSaveable = saveable_kinds.VariableSaveable

    _write_version = V2

    def __init__(self, write_version: int = V2) -> None:
        if write_version not in (V1, V2):
            raise ValueError(f"write_version must be SaverDef.V1 or V2, not {write_version!r}.")
        self._write_version = write_version

    def build(
        self,
        names_to_saveables: Any,
        reshape: bool = False,
        sharded: bool = False,
        max_to_keep: int | None = 5,
        keep_checkpoint_every_n_hours: float = 10000.0,
        name: str | None = None,
        restore_sequentially: bool = False,
        filename: str | None = "model",
    ) -> protos.SaverDef:
        """Add the ops, and give the `SaverDef` that names them."""
        saveables: Saveables = saveables_of(names_to_saveables)
        with name_scope(name, "save", [saveable.op for saveable in saveables]):
            prefix = basics.placeholder_with_default(filename or "model", (), "filename")
            prefix = basics.placeholder_with_default(prefix, (), "Const")
            shards = _by_device(saveables) if sharded else {"": saveables}
            saved = self._save_shards(prefix, shards) if sharded else self._save(prefix, saveables)
            restore = self._restore(prefix, shards, reshape, restore_sequentially)
        return protos.SaverDef(
            filename_tensor_name=prefix.name,
            save_tensor_name=saved.name,
            restore_op_name=restore.name,
            max_to_keep=max_to_keep and int(max_to_keep),
            sharded=sharded,
            keep_checkpoint_every_n_hours=keep_checkpoint_every_n_hours,
            version=self._write_version,
        )

    def save_op(self, filename_tensor: Tensor, saveables: Saveables) -> Operation:
        specs = [spec for saveable in saveables for spec in saveable.specs]
        save = checkpoints.SaveV2 if self._write_version == V2 else checkpoints.SaveSlices
        return save(filename_tensor, *_listing(specs), [s.tensor for s in specs])

    def bulk_restore(
        self,
        filename_tensor: Tensor,
        saveables: Saveables,
        preferred_shard: int,
        restore_sequentially: bool,
    ) -> list[Tensor]:
        """The saved value of every spec. One op reads them, always one after another."""
        if type(self).restore_op is BaseSaverBuilder.restore_op:
            return _read(filename_tensor, saveables)
        return [t for s in saveables for t in self.restore_op(filename_tensor, s, preferred_shard)]

    def restore_op(
        self, filename_tensor: Tensor, saveable: Any, preferred_shard: int
    ) -> list[Tensor]:
        return _read(filename_tensor, [saveable])

    def sharded_filename(self, filename_tensor: Tensor, shard: int, num_shards: Any) -> Tensor:
        return checkpoints.ShardedFilename(filename_tensor, shard, num_shards)

    def _save(self, prefix: Tensor, saveables: Saveables) -> Tensor:
        return basics.with_dependencies([self.save_op(prefix, saveables)], prefix)

    def _save_shards(self, prefix: Tensor, shards: dict[str, Saveables]) -> Tensor:
        if self._write_version == V1:
            with control_dependencies(self._save_each(prefix, prefix, shards)):
                return checkpoints.ShardedFilespec(prefix, len(shards))
        stem = prefix + f"{SHARDS_FOLDER}/part" if len(shards) > 1 else None
        written = self._save_each(prefix, stem, shards)
        with device(on_cpu(list(shards)[-1])):
            if stem is not None:
                written = [checkpoints.MergeV2Checkpoints(array.stack(written), prefix)]
            with control_dependencies(written):
                return basics.identity(prefix)

    def _save_each(self, prefix: Tensor, stem: Any, shards: dict[str, Saveables]) -> list[Any]:
        """Each shard on its own device: numbered after `stem` or, without one, as `prefix`."""
        written = []
        for number, (place, saveables) in enumerate(shards.items()):
            with device(on_cpu(place)):
                part = prefix if stem is None else self.sharded_filename(stem, number, len(shards))
                written.append(self._save(part, saveables))
        return written

    def _restore(
        self, prefix: Tensor, shards: dict[str, Saveables], reshape: bool, sequentially: bool
    ) -> Operation:
        values = {}
        for number, (place, saveables) in enumerate(shards.items()):
            with device(place):
                values[place] = self.bulk_restore(prefix, saveables, number, sequentially)
        # Nothing is assigned until everything has been read.
        reads = list(dict.fromkeys(value.op for shard in values.values() for value in shard))
        all_read = [basics.group(reads, name="read_all")] if len(reads) > 1 else []
        assignments = []
        for place, saveables in shards.items():
            remaining = iter(values[place])
            with device(place), control_dependencies(all_read):
                for saveable in saveables:
                    tensors = [next(remaining) for _ in saveable.specs]
                    shapes = [*map(_target_shape, saveable.specs, tensors)] if reshape else None
                    assignments.append(saveable.restore(tensors, shapes))
        return basics.group(assignments, name="restore_all")


def _listing(specs: Sequence[saveable_kinds.SaveSpec]) -> tuple[list[str], list[str]]:
    return [spec.name for spec in specs], [spec.slice_spec for spec in specs]


def _read(prefix: Tensor, saveables: Saveables) -> list[Tensor]:
    specs = [spec for saveable in saveables for spec in saveable.specs]
    with device("/device:CPU:0"):
        return checkpoints.RestoreV2(prefix, *_listing(specs), dtypes=[s.dtype for s in specs])


def _target_shape(spec: saveable_kinds.SaveSpec, restored: Tensor) -> Any:
    """The shape to give a restored value. RestoreV2 is told its size, to check with the rest."""
    shape, op = spec.tensor.shape, restored.op
    if not shape.is_fully_defined():
        return array.shape(spec.tensor)
    if op.definition is checkpoints.RestoreV2:
        sizes = op.attrs.setdefault(checkpoints.SIZES_ATTR, [-1] * len(op.outputs))
        sizes[restored.value_index] = shape.num_elements()
    return shape


def _by_device(saveables: Saveables) -> dict[str, Saveables]:
    shards: dict[str, Any] = {}
    for saveable in saveables:
        shards.setdefault(saveable.device, []).append(saveable)
    return dict(sorted(shards.items()))
