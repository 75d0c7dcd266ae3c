"""Checkpoints, V2 (`P.index` and `P.data-*`) and V1, and the state file that lists them."""

from headrace.base import files
from headrace.formats.checkpoint.bundle import BundleReader
from headrace.formats.checkpoint.committing import remove_bundle
from headrace.formats.checkpoint.layout import bundle_exists
from headrace.formats.checkpoint.reader import Reader, nearest_names, shared_prefix, why_absent
from headrace.formats.checkpoint.state import read_state, write_state
from headrace.formats.checkpoint.v1 import V1Reader, remove_v1, shard_files, write_v1
from headrace.formats.checkpoint.writer import BundleWriter, merge_bundles, write_bundle


def _is_v1(prefix: str) -> bool:
    return shared_prefix(prefix) == prefix and bool(shard_files(prefix))


def exists(prefix: files.AnyPath) -> bool:
    return bundle_exists(prefix) or _is_v1(files.as_path(prefix))


def open_reader(prefix: files.AnyPath) -> Reader:
    """A reader of the checkpoint, in whichever format it is."""
    prefix = files.as_path(prefix)
    return (
        V1Reader(prefix) if _is_v1(prefix) and not bundle_exists(prefix) else BundleReader(prefix)
    )
