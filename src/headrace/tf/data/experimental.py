"""`tf.data.experimental`."""

from headrace.graph.specs import TypeSpec as Structure
from headrace.lib.data.dataset import DatasetSpec as DatasetStructure
from headrace.lib.data.experimental.grouping import (
    Reducer,
    bucket_by_sequence_length,
    dense_to_sparse_batch,
    group_by_reducer,
    group_by_window,
    map_and_batch,
    unbatch,
)
from headrace.lib.data.experimental.grouping import (
    map_and_batch as map_and_batch_with_legacy_function,
)
from headrace.lib.data.experimental.optional import Optional, get_next_as_optional
from headrace.lib.data.experimental.optional import OptionalSpec as OptionalStructure
from headrace.lib.data.experimental.readers import (
    CsvDataset,
    SqlDataset,
    TFRecordWriter,
    make_batched_features_dataset,
    make_csv_dataset,
    parse_example_dataset,
)
from headrace.lib.data.experimental.sampling import (
    Counter,
    RandomDataset,
    choose_from_datasets,
    rejection_resample,
    sample_from_datasets,
)
from headrace.lib.data.experimental.transformations import (
    cardinality,
    copy_to_device,
    enumerate_dataset,
    from_variant,
    get_single_element,
    ignore_errors,
    parallel_interleave,
    prefetch_to_device,
    scan,
    shuffle_and_repeat,
    take_while,
    to_variant,
    unique,
)
from headrace.lib.data.ops.mapping import AUTOTUNE
from headrace.lib.data.ops.streams import INFINITE as INFINITE_CARDINALITY
from headrace.lib.data.ops.streams import UNKNOWN as UNKNOWN_CARDINALITY
from headrace.lib.data.options import (
    DistributeOptions,
    MapVectorizationOptions,
    OptimizationOptions,
    ThreadingOptions,
)
from headrace.lib.data.structure import (
    SparseTensorStructure,
    TensorArrayStructure,
    TensorStructure,
    get_structure,
)
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
