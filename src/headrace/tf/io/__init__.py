"""`tf.io`."""

from headrace.formats.record_files import (
    TFRecordCompressionType,
    TFRecordOptions,
    TFRecordWriter,
    tf_record_iterator,
)
from headrace.lib.early import parsing as _early
from headrace.lib.train.input import match_filenames_once
from headrace.ops.exporting import write_graph
from headrace.ops.io import *
from headrace.ops.queues import PaddingFIFOQueue, PriorityQueue, QueueBase, RandomShuffleQueue
from headrace.ops.sparse import deserialize_many_sparse, serialize_many_sparse, serialize_sparse
from headrace.ops.strings import decode_base64, encode_base64
from headrace.tf._lazy import public_module

parse_example, parse_single_example = _early.parse_example, _early.parse_single_example

_CODECS = [
    "decode_and_crop_jpeg", "decode_bmp", "decode_gif", "decode_image", "decode_jpeg", "decode_png",
    "encode_jpeg", "extract_jpeg_shape", "is_jpeg",
]  # fmt: skip

__getattr__ = public_module(__name__, dict.fromkeys(_CODECS, "headrace.ops.image"))
