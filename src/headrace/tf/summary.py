"""`tf.summary`."""

from headrace.lib.early.summaries import image
from headrace.lib.summary.recording import (
    audio,
    histogram,
    merge,
    merge_all,
    scalar,
    tensor_summary,
    text,
)
from headrace.lib.summary.writer import FileWriter, FileWriterCache
from headrace.tf._lazy import public_module

_PROTOS = ["Event", "SessionLog", "Summary", "SummaryDescription", "TaggedRunMetadata"]

__getattr__ = public_module(__name__, dict.fromkeys(_PROTOS, "headrace.formats.protos"))
