"""`tf.data`."""

from headrace.data.dataset import Dataset, DatasetSpec
from headrace.data.iterator import Iterator, make_initializable_iterator, make_one_shot_iterator
from headrace.data.options import Options
from headrace.data.readers import FixedLengthRecordDataset, TextLineDataset, TFRecordDataset
from headrace.data.structure import get_output_classes, get_output_shapes, get_output_types
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
