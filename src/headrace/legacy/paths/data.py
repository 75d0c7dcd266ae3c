"""`tf.data`."""

_DATA = "tensorflow.python.data"
_EXPERIMENTAL = "headrace.tf.data.experimental"
_CONTRIB = "headrace.tf.contrib.data"

#: The modules behind `tf.data.experimental` and `tf.contrib.data`, with the names in each.
_PARTS = {
    "batching": "*batch* assert_element_shape",
    "cardinality": "cardinality INFINITE=INFINITE_CARDINALITY UNKNOWN=UNKNOWN_CARDINALITY",
    "counter": "Counter",
    "enumerate_ops": "enumerate_dataset",
    "error_ops": "ignore_errors",
    "get_single_element": "get_single_element reduce_dataset",
    "grouping": "group_by_* bucket_by_sequence_length Reducer",
    "interleave_ops": "*_interleave *_from_datasets",
    "optimization": "AUTOTUNE",
    "optimization_options": "OptimizationOptions MapVectorizationOptions",
    "parsing_ops": "parse_example_dataset",
    "prefetching_ops": "*_to_device",
    "random_ops": "RandomDataset",
    "readers": "CsvDataset SqlDataset make_*_dataset read_batch_features",
    "resampling": "rejection_resample",
    "scan_ops": "scan",
    "shuffle_ops": "shuffle_and_repeat",
    "sliding": "sliding_window_batch",
    "take_while_ops": "take_while",
    "threading_options": "ThreadingOptions",
    "unique": "unique",
    "writers": "TFRecordWriter",
}
# Tests of datasets import these beside the modules that they use. There are no ragged tensors.
_RAGGED = ["concat_ops", "conversion_ops", "factory_ops", "math_ops", "tensor", "tensor_value"]

PATHS: dict[str, str | list[str]] = {
    **{
        f"{package}.ops.{module}": [f"{_EXPERIMENTAL}:{names}", f"{_CONTRIB}:{names}"]
        for package in (f"{_DATA}.experimental", "tensorflow.contrib.data.python")
        for module, names in _PARTS.items()
    },
    **{f"tensorflow.python.ops.ragged.ragged_{module}": [] for module in _RAGGED},
    f"{_DATA}.kernel_tests.test_base": "headrace.lib.testing.datasets",
    f"{_DATA}.ops.optional_ops": "headrace.lib.data.experimental.optional:Optional OptionalSpec",
    "tensorflow.python.framework.combinations": "headrace.lib.testing.combinations",
    f"{_DATA}.ops.dataset_ops": [
        "headrace.lib.data.dataset:Dataset DatasetV1=Dataset DatasetV2=Dataset DatasetSpec AUTOTUNE"
        " Options",
        "headrace.lib.data.iterator:make_*_iterator",
        f"{_EXPERIMENTAL}:*_variant",
        "headrace.lib.data.structure:get_structure get_legacy_output_types=get_output_types"
        " get_legacy_output_shapes=get_output_shapes get_legacy_output_classes=get_output_classes",
    ],
    f"{_DATA}.ops.iterator_ops": [
        "headrace.lib.data.iterator:Iterator GLOBAL_* GET_NEXT_*",
        f"{_EXPERIMENTAL}:get_next_as_optional",
    ],
    f"{_DATA}.ops.readers": (
        "headrace.lib.data.readers:*Dataset TFRecordDatasetV1=TFRecordDataset"
        " TextLineDatasetV1=TextLineDataset FixedLengthRecordDatasetV1=FixedLengthRecordDataset"
    ),
    f"{_DATA}.util.nest": "headrace.lib.data.nest",
    f"{_DATA}.util.structure": [
        "headrace.lib.data.structure:normalize_element convert_legacy_structure *_tensor_list",
        "headrace.lib.data.structure:type_spec_from_value=spec_of",
        "headrace.graph.specs:are_compatible",
    ],
}
