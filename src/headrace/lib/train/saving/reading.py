"""Looking into a checkpoint, with no graph."""

from __future__ import annotations

from typing import Any

from headrace.base import files
from headrace.base.compat import as_text
from headrace.base.dtypes import DType
from headrace.base.files import AnyPath
from headrace.formats import checkpoint, protos
from headrace.lib.train.saving.management import latest_checkpoint


class CheckpointReader:
    """The tensors under a checkpoint's prefix."""

    def __init__(self, filepattern: AnyPath) -> None:
        self._reader = checkpoint.open_reader(filepattern)

    def has_tensor(self, tensor_str: str | bytes) -> bool:
        return as_text(tensor_str) in self._reader

    def get_tensor(self, tensor_str: str | bytes) -> Any:
        value = self._reader.read(as_text(tensor_str))
        return value if value.ndim else value[()]

    def get_variable_to_shape_map(self) -> dict[str, list[int]]:
        return {name: list(self._reader.shape(name)) for name in self._reader.names()}

    def get_variable_to_dtype_map(self) -> dict[str, DType]:
        return {name: self._reader.dtype(name) for name in self._reader.names()}

    def debug_string(self) -> bytes:
        """A line for each tensor: `w (DT_FLOAT) [2,3]`."""
        lines = []
        for name in self._reader.names():
            dtype = protos.DataType.Name(self._reader.dtype(name).as_datatype_enum)
            lines.append(f"{name} ({dtype}) [{','.join(map(str, self._reader.shape(name)))}]\n")
        return "".join(lines).encode()


def NewCheckpointReader(filepattern: AnyPath) -> CheckpointReader:
    """A reader of the checkpoint under a prefix."""
    return CheckpointReader(filepattern)


def checkpoint_prefix(ckpt_dir_or_file: AnyPath) -> str:
    """The prefix itself, or that of a folder's newest checkpoint."""
    path = files.as_path(ckpt_dir_or_file)
    if not files.is_directory(path):
        return path
    if prefix := latest_checkpoint(path) or (checkpoint.bundle_exists(path) and path):
        return prefix
    raise ValueError(f"Couldn't find 'checkpoint' file or checkpoints in given directory {path}")


def load_checkpoint(ckpt_dir_or_file: AnyPath) -> CheckpointReader:
    """A reader of a checkpoint, or of a folder's newest."""
    return CheckpointReader(checkpoint_prefix(ckpt_dir_or_file))


def load_variable(ckpt_dir_or_file: AnyPath, name: str) -> Any:
    """The saved value of a variable."""
    return load_checkpoint(ckpt_dir_or_file).get_tensor(name.removesuffix(":0"))


def list_variables(ckpt_dir_or_file: AnyPath) -> list[tuple[str, list[int]]]:
    """The name and shape of each saved variable, sorted."""
    return sorted(load_checkpoint(ckpt_dir_or_file).get_variable_to_shape_map().items())
