"""`tf.contrib.data`."""

from headrace.lib.data.experimental.grouping import (
    batch_and_drop_remainder,
    padded_batch_and_drop_remainder,
    reduce_dataset,
    sliding_window_batch,
)
from headrace.lib.data.experimental.readers import read_batch_features
from headrace.lib.data.experimental.transformations import assert_element_shape, sloppy_interleave
from headrace.tf._lazy import public_module
from headrace.tf.data.experimental import (
    AUTOTUNE,
    Counter,
    CsvDataset,
    Optional,
    RandomDataset,
    Reducer,
    SqlDataset,
    TFRecordWriter,
    bucket_by_sequence_length,
    choose_from_datasets,
    copy_to_device,
    dense_to_sparse_batch,
    enumerate_dataset,
    get_next_as_optional,
    get_single_element,
    group_by_reducer,
    group_by_window,
    ignore_errors,
    make_batched_features_dataset,
    make_csv_dataset,
    map_and_batch,
    parallel_interleave,
    parse_example_dataset,
    prefetch_to_device,
    rejection_resample,
    sample_from_datasets,
    scan,
    shuffle_and_repeat,
    unbatch,
    unique,
)

# Until 1.4 these were here.
_MOVED = ["Dataset", "FixedLengthRecordDataset", "Iterator", "TFRecordDataset", "TextLineDataset"]

__getattr__ = public_module(__name__, dict.fromkeys(_MOVED, "headrace.tf.data"))
