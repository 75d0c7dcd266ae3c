"""`tf.data`."""

from headrace.lib.data.dataset import Dataset, DatasetSpec
from headrace.lib.data.iterator import Iterator, make_initializable_iterator, make_one_shot_iterator
from headrace.lib.data.options import Options
from headrace.lib.data.readers import FixedLengthRecordDataset, TextLineDataset, TFRecordDataset
from headrace.lib.data.structure import get_output_classes, get_output_shapes, get_output_types
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
