"""V2 checkpoints (`P.index` and `P.data-*`) and the `checkpoint` state file that lists them."""

from headrace.formats.checkpoint.layout import bundle_exists, bundle_files
from headrace.formats.checkpoint.reader import BundleReader, nearest_names, why_absent
from headrace.formats.checkpoint.state import read_state, write_state
from headrace.formats.checkpoint.writer import BundleWriter, merge_bundles, write_bundle

__all__ = [
    "BundleReader",
    "BundleWriter",
    "bundle_exists",
    "bundle_files",
    "merge_bundles",
    "nearest_names",
    "read_state",
    "why_absent",
    "write_bundle",
    "write_state",
]
