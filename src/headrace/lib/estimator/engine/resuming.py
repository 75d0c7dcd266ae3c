"""Going on from a `model_dir`, without harm to what it holds."""

from __future__ import annotations

from typing import Any

from headrace.base import errors, logging
from headrace.graph import GraphKeys, get_default_graph
from headrace.lib.train.hooks import CheckpointSaverHook
from headrace.lib.train.saving.management import latest_checkpoint
from headrace.lib.train.saving.reading import CheckpointReader
from headrace.lib.train.saving.saveables import saveables_of


def check_fit(model_dir: str) -> None:
    """Raise if the folder's checkpoint is of another model, before anything is written there."""
    if (prefix := latest_checkpoint(model_dir)) is None:
        return
    reader = CheckpointReader(prefix)
    shapes, types = reader.get_variable_to_shape_map(), reader.get_variable_to_dtype_map()
    wanted = _wanted_tensors()
    missing = [f"Key {name} not found in checkpoint." for name in wanted if name not in shapes]
    differing = []
    for name, (dtype, shape) in wanted.items():
        if name in shapes and types[name] != dtype:
            differing.append(f"{name} is {dtype.name}, but was saved as {types[name].name}.")
        elif name in shapes and shape not in (None, shapes[name]):
            differing.append(
                f"{name}: Assign requires shapes of both tensors to match. The model has {shape}, "
                f"and the checkpoint {shapes[name]}."
            )
    unused = ", ".join(sorted(shapes.keys() - wanted.keys()))
    if missing or differing:
        faults = [*missing, *differing, *([f"Only in the checkpoint: {unused}."] if unused else [])]
        raise (errors.NotFoundError if missing else errors.InvalidArgumentError).of(
            f"Restoring from checkpoint failed. {prefix} is of another model:"
            + "".join(f"\n  {fault}" for fault in faults)
            + "\nNothing was changed. Train in a new model_dir; warm_start_from can take over the "
            "variables that fit."
        )


def _wanted_tensors() -> dict[str, tuple[Any, list[int] | None]]:
    """The type, and the shape where it is fixed, of all that a default saver restores."""
    graph, wanted = get_default_graph(), {}
    keys = GraphKeys.GLOBAL_VARIABLES, GraphKeys.SAVEABLE_OBJECTS
    for saveable in saveables_of([item for key in keys for item in graph.get_collection(key)]):
        known = getattr(saveable, "shape", None)
        shape = known.as_list() if known is not None and known.is_fully_defined() else None
        for spec in saveable.specs:
            whole = [int(size) for size in spec.slice_spec.split()[:-1]] or shape
            wanted[spec.name] = spec.dtype.base_dtype, whole
    return wanted


class ResumingSaverHook(CheckpointSaverHook):
    """Does not write again the checkpoint that its session was restored from."""

    def _write(self, session: Any, step: int) -> None:
        prefix = f"{self._save_path}-{step}"
        if latest_checkpoint(self._checkpoint_dir) != prefix:
            super()._write(session, step)
            return
        with session.graph.as_default():
            unused = CheckpointReader(prefix).get_variable_to_shape_map().keys() - _wanted_tensors()
        if unused:
            logging.warning("This model has no use for %s of %s.", sorted(unused), prefix)
