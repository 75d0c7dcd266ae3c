"""Finding, listing and removing the checkpoints of a folder."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from headrace.base import errors, files, logging
from headrace.base.files import AnyPath
from headrace.formats import checkpoint, protos
from headrace.formats.checkpoint import layout, state


def generate_checkpoint_state_proto(
    save_dir: AnyPath,
    model_checkpoint_path: AnyPath,
    all_model_checkpoint_paths: Sequence[AnyPath] | None = None,
    all_model_checkpoint_timestamps: Sequence[float] | None = None,
    last_preserved_timestamp: float | None = None,
) -> protos.CheckpointState:
    """A `CheckpointState` as it is stored: with relative paths taken from `save_dir`."""
    listing = _listing(
        model_checkpoint_path,
        all_model_checkpoint_paths,
        all_model_checkpoint_timestamps,
        last_preserved_timestamp,
    )
    return state.as_stored(save_dir, listing)


def update_checkpoint_state(
    save_dir: AnyPath,
    model_checkpoint_path: AnyPath,
    all_model_checkpoint_paths: Sequence[AnyPath] | None = None,
    latest_filename: str | None = None,
    all_model_checkpoint_timestamps: Sequence[float] | None = None,
    last_preserved_timestamp: float | None = None,
) -> None:
    """Rewrite the file in which a folder lists its checkpoints, oldest first."""
    listing = _listing(
        model_checkpoint_path,
        all_model_checkpoint_paths,
        all_model_checkpoint_timestamps,
        last_preserved_timestamp,
    )
    if state.state_path(save_dir, latest_filename) == listing.model_checkpoint_path:
        raise RuntimeError(
            f"Save path '{listing.model_checkpoint_path}' conflicts with path used for checkpoint "
            "state. Use a different save path."
        )
    checkpoint.write_state(save_dir, listing, latest_filename)


def _listing(newest: AnyPath, everything: Any, timestamps: Any, last_preserved: Any) -> Any:
    newest, paths = files.as_path(newest), [files.as_path(path) for path in everything or ()]
    if paths[-1:] != [newest]:
        paths.append(newest)
    if timestamps and len(timestamps) != len(paths):
        raise ValueError(f"Checkpoint timestamps must match the paths: {timestamps} and {paths}")
    return protos.CheckpointState(
        model_checkpoint_path=newest,
        all_model_checkpoint_paths=paths,
        all_model_checkpoint_timestamps=timestamps,
        last_preserved_timestamp=last_preserved,
    )


def get_checkpoint_state(checkpoint_dir: AnyPath, latest_filename: str | None = None) -> Any:
    """The folder's `CheckpointState`, or None if it has none."""
    try:
        return checkpoint.read_state(checkpoint_dir, latest_filename)
    except errors.DataLossError as error:
        # Given None, a program would start afresh and save over what it has.
        raise ValueError(error.message) from None
    except (errors.FailedPreconditionError, errors.InvalidArgumentError) as error:
        # Such as a folder of that name. A store that does not answer is no reason to start afresh.
        logging.warning("Checkpoint ignored: %s", error)
        return None


def latest_checkpoint(checkpoint_dir: AnyPath, latest_filename: str | None = None) -> str | None:
    """The prefix of the newest checkpoint that the folder lists and still has, or None."""
    listing = get_checkpoint_state(checkpoint_dir, latest_filename)
    if listing is None:
        return None
    newest = listing.model_checkpoint_path
    if _is_there(newest):
        return newest
    older = next(filter(_is_there, reversed(listing.all_model_checkpoint_paths)), None)
    if older is None and get_checkpoint_state(checkpoint_dir, latest_filename) != listing:
        return latest_checkpoint(checkpoint_dir, latest_filename)  # a save has just displaced it
    outcome = f"Using {older} instead." if older else "No other is listed."
    logging.error("Couldn't match files for checkpoint %s. %s", newest, outcome)
    return older


def checkpoint_exists(checkpoint_prefix: AnyPath) -> bool:
    """Whether there is a checkpoint under this prefix, or under one that this pattern matches."""
    prefix = files.as_path(checkpoint_prefix)
    return _is_there(prefix) or _first_match(prefix) is not None


def _is_there(prefix: str) -> bool:
    return checkpoint.exists(prefix) or files.exists(prefix)


def get_checkpoint_mtimes(checkpoint_prefixes: Sequence[AnyPath]) -> list[float]:
    """When each of the checkpoints that exist was written, in seconds since 1970."""
    paths = filter(None, map(_main_file, checkpoint_prefixes))
    return [files.stat(path).mtime_nsec / 1e9 for path in paths]


def _main_file(prefix: AnyPath) -> str | None:
    """The index of a V2 checkpoint, or a file of a V1 one."""
    prefix = files.as_path(prefix)
    for path in (layout.current_index_path(prefix), prefix, *checkpoint.shard_files(prefix)):
        if files.exists(path):
            return path
    return _first_match(prefix)


def _first_match(prefix: str) -> str | None:
    try:
        matches = files.glob(layout.index_path(prefix)) or files.glob(prefix)
    except errors.NotFoundError:
        return None
    return matches[0] if matches else None


def meta_graph_filename(checkpoint_filename: AnyPath, meta_graph_suffix: str = "meta") -> str:
    stem = re.sub(r"-[\d?]{5}-of-\d{5}$", "", files.as_path(checkpoint_filename))
    return f"{stem}.{meta_graph_suffix}"


def remove_checkpoint(
    checkpoint_prefix: AnyPath, checkpoint_format_version: int = 2, meta_graph_suffix: str = "meta"
) -> None:
    """Delete a checkpoint's files and its meta graph."""
    prefix = files.as_path(checkpoint_prefix)
    if checkpoint_format_version == protos.SaverDef.V2:
        checkpoint.remove_bundle(prefix)
    else:
        checkpoint.remove_v1(prefix)
    files.remove_if_there(meta_graph_filename(prefix, meta_graph_suffix))


def wait_for_new_checkpoint(
    checkpoint_dir: AnyPath,
    last_checkpoint: str | None = None,
    seconds_to_sleep: float = 1,
    timeout: float | None = None,
) -> str | None:
    """The folder's newest checkpoint, once it is not `last_checkpoint`; None after `timeout`."""
    logging.info("Waiting for new checkpoint at %s", os.fspath(checkpoint_dir))
    start = time.monotonic()
    while (newest := latest_checkpoint(checkpoint_dir)) in (None, last_checkpoint):
        if timeout is not None and time.monotonic() - start + seconds_to_sleep > timeout:
            return None
        time.sleep(seconds_to_sleep)
    return newest


def checkpoints_iterator(
    checkpoint_dir: AnyPath,
    min_interval_secs: float = 0,
    timeout: float | None = None,
    timeout_fn: Callable[[], bool] | None = None,
) -> Iterator[str]:
    """Each newest checkpoint as it appears. A wait of `timeout` ends it, if `timeout_fn` agrees."""
    last = None
    while True:
        newest = wait_for_new_checkpoint(checkpoint_dir, last, timeout=timeout)
        if newest is not None:
            last, start = newest, time.monotonic()
            yield newest
            time.sleep(max(0, start + min_interval_secs - time.monotonic()))
        elif timeout_fn is None or timeout_fn():
            return
