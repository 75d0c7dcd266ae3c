"""The `checkpoint` file: a folder's list of its checkpoints, as a text `CheckpointState`."""

from __future__ import annotations

import ntpath
import os
from collections.abc import Callable

from headrace.base import decoding, errors, files
from headrace.formats import protos
from headrace.formats.checkpoint.layout import bundle_exists
from headrace.formats.checkpoint.v1 import shard_files


def state_path(folder: files.AnyPath, filename: str | None = None) -> str:
    return os.path.join(files.as_path(folder), filename or "checkpoint")


def read_state(folder: files.AnyPath, filename: str | None = None) -> protos.CheckpointState | None:
    """The folder's state, with paths that can be opened from here, or None if it has none.

    A checkpoint that is no longer at its absolute path is looked for in the folder, which may have
    been moved or copied.
    """
    from google.protobuf import text_format

    folder = files.as_path(folder)
    path = state_path(folder, filename)
    try:
        content = files.read_bytes(path)
    except errors.NotFoundError:
        return None
    try:
        state = text_format.Merge(decoding.decode(content), protos.CheckpointState())
        if not state.model_checkpoint_path:
            raise ValueError("it names no checkpoint")
    except (text_format.ParseError, ValueError) as error:
        raise errors.DataLossError.of(
            f"Cannot read the checkpoint state file {path}: {error}. "
            'It should have a line such as: model_checkpoint_path: "model.ckpt-1000"'
        ) from None

    def resolve(stored: str) -> str:
        path = stored if files.is_absolute(stored) else os.path.join(folder, stored)
        # It may come from Windows. A prefix that ends in a slash is stored as a dot.
        nearby = os.path.join(folder, "" if stored == "." else ntpath.basename(stored))
        return nearby if nearby != path and not _exists(path) and _exists(nearby) else path

    return _with_paths(state, resolve)


def _exists(prefix: str) -> bool:
    return bundle_exists(prefix) or bool(shard_files(prefix))


def write_state(
    folder: files.AnyPath,
    state: protos.CheckpointState,
    filename: str | None = None,
    *,
    relative_paths: bool = False,
) -> None:
    """Replace the folder's state file, whole or not at all."""
    from google.protobuf import text_format

    text = text_format.MessageToString(as_stored(folder, state, relative_paths), as_utf8=False)
    with files.replacing(state_path(folder, filename)) as stream:
        stream.write(text.encode())


def as_stored(
    folder: files.AnyPath, state: protos.CheckpointState, relative_paths: bool = False
) -> protos.CheckpointState:
    """`state`, which has paths as the program uses them, as the folder's file holds it.

    Relative paths are stored relative to the folder, and with `relative_paths` all are.
    """

    def relate(path: str) -> str:
        if files.is_absolute(path) and not relative_paths:
            return path
        if files.is_on_store(path):  # where `..` leads nowhere, and `//` is not `/`
            within = path.removeprefix(os.path.join(files.as_path(folder), ""))
            return path if within[:1] in ("", "/") else within
        return os.path.relpath(path, files.as_path(folder) or ".")

    return _with_paths(state, relate)


def _with_paths(
    state: protos.CheckpointState, convert: Callable[[str], str]
) -> protos.CheckpointState:
    converted = protos.CheckpointState()
    converted.CopyFrom(state)
    converted.model_checkpoint_path = convert(state.model_checkpoint_path)
    converted.all_model_checkpoint_paths[:] = map(convert, state.all_model_checkpoint_paths)
    return converted
