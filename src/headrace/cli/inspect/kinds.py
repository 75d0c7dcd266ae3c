"""Telling what a path holds, by its content where its name does not say."""

from __future__ import annotations

import os
import re

from headrace.base import errors, files
from headrace.formats import checkpoint, compression, records, table
from headrace.lib.train.saved_model import constants, loader
from headrace.lib.train.saving.management import latest_checkpoint

_MODEL_FILES = constants.SAVED_MODEL_FILENAME_PB, constants.SAVED_MODEL_FILENAME_PBTXT
_GRAPH_ENDINGS = (".pb", ".pbtxt", ".meta", ".graphdef")
_GRAPH_TEXT = re.compile(rb"(\s|#.*\n)*(node|meta_info_def|graph_def|versions|library)\s*:?\s*[{<]")
_EVENTS = "tfevents"


def recognise(path: str) -> list[tuple[str, str]]:
    """The kind and the path of each thing that a file, folder, prefix or pattern stands for."""
    if files.is_directory(path):
        return _in_folder(path)
    if files.exists(path):
        return [_of_file(path)]
    if checkpoint.exists(path):
        return [("checkpoint", path)]
    if matches := files.glob(path):
        return [found for match in matches for found in recognise(match)]
    raise errors.NotFoundError.of(f"No file matches {path}.")


def _in_folder(folder: str) -> list[tuple[str, str]]:
    paths = [os.path.join(folder, name) for name in files.list_directory(folder)]
    versions = sorted(
        (p for p in paths if os.path.basename(p).isdigit()), key=lambda p: (len(p), p)
    )
    if model := next(filter(loader.maybe_saved_model_directory, [folder, *versions[::-1]]), None):
        return [("saved_model", model)]
    try:
        newest = latest_checkpoint(folder)
    except ValueError as error:
        raise errors.DataLossError.of(str(error)) from None
    unlisted = [checkpoint.shared_prefix(path) for path in paths if path.endswith(".index")]
    found = [("checkpoint", prefix) for prefix in ([newest] if newest else unlisted)]
    found += [("events", path) for path in paths if _EVENTS in os.path.basename(path)]
    if not found:
        raise errors.InvalidArgumentError.of(
            f"{folder} is a folder with no checkpoint, SavedModel or event file. Name the files in "
            f"it, as in {folder.rstrip('/')}/*.tfrecord."
        )
    return found


def _of_file(path: str) -> tuple[str, str]:
    folder, name = os.path.split(path)
    if name in _MODEL_FILES:
        return "saved_model", folder or "."
    if name == "checkpoint" and not table.is_table(path):
        return _in_folder(folder or ".")[0]
    if not name.endswith(".meta") and checkpoint.shared_prefix(path) != path:
        return "checkpoint", checkpoint.shared_prefix(path)
    if table.is_table(path):
        return "checkpoint", path
    with files.reporting_errors(path), files.open_file(path) as stream:
        start = stream.read(4096)
    if records.starts_with_record(start) or compression.detect(start[:256]):
        return "events" if _EVENTS in name or b"brain.Event:" in start[:64] else "records", path
    is_graph = name.endswith(_GRAPH_ENDINGS) or _GRAPH_TEXT.match(start) or start[:1] == b"\n"
    return "graph" if is_graph else "records", path
