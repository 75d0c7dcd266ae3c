"""`tf.data`."""

_DATA = "tensorflow.python.data"

PATHS: dict[str, str | list[str]] = {
    f"{_DATA}.ops.dataset_ops": [
        "headrace.data.dataset:Dataset DatasetV1=Dataset DatasetV2=Dataset DatasetSpec AUTOTUNE"
        " Options",
        "headrace.data.iterator:make_*_iterator",
        "headrace.data.structure:get_structure get_legacy_output_types=get_output_types"
        " get_legacy_output_shapes=get_output_shapes get_legacy_output_classes=get_output_classes",
    ],
    f"{_DATA}.ops.iterator_ops": "headrace.data.iterator:Iterator GLOBAL_* GET_NEXT_*",
    f"{_DATA}.ops.readers": (
        "headrace.data.readers:*Dataset TFRecordDatasetV1=TFRecordDataset"
        " TextLineDatasetV1=TextLineDataset FixedLengthRecordDatasetV1=FixedLengthRecordDataset"
    ),
    f"{_DATA}.util.nest": "headrace.data.nest",
    f"{_DATA}.util.structure": [
        "headrace.data.structure:normalize_element convert_legacy_structure *_tensor_list",
        "headrace.data.specs:are_compatible type_spec_from_value=spec_of",
    ],
    "tensorflow.python.framework.sparse_tensor": "headrace.data.specs:SparseTensorSpec",
    "tensorflow.python.framework.tensor_spec": "headrace.data.specs:TensorSpec",
    "tensorflow.python.framework.type_spec": "headrace.data.specs:TypeSpec",
}
