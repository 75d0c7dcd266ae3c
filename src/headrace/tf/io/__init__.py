"""`tf.io`."""

from headrace.formats.record_files import (
    TFRecordCompressionType,
    TFRecordOptions,
    TFRecordWriter,
    tf_record_iterator,
)
from headrace.graph.export import write_graph
from headrace.ops.io import *
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
