"""Record files, parsing, readers, queues and queue runners."""

_OPS = "tensorflow.python.ops"
_IO = "headrace.ops.io"
_FILES = f"{_IO}:matching_files read_file write_file"
_DECODING = f"{_IO}:decode_* parse_tensor serialize_tensor"

PATHS: dict[str, str | list[str]] = {
    "tensorflow.python.lib.io.python_io": "headrace.tf.python_io",
    "tensorflow.python.lib.io.tf_record": "headrace.tf.python_io",
    "tensorflow.python.training.input": [
        "headrace.lib.train.input",
        "headrace.lib.train.input.components:_as_tensor_list=as_tensor_list"
        " _as_original_type=as_original_type",
    ],
    "tensorflow.python.training.queue_runner": "headrace.tf.train.queue_runner",
    "tensorflow.python.training.queue_runner_impl": "headrace.tf.train.queue_runner",
    "tensorflow.contrib.training.python.training.bucket_ops": (
        "headrace.lib.contrib.training.buckets"
    ),
    f"{_OPS}.data_flow_ops": ["headrace.ops.queues", "headrace.ops.queues.staging:StagingArea"],
    f"{_OPS}.gen_io_ops": _FILES,
    f"{_OPS}.gen_parsing_ops": _DECODING,
    f"{_OPS}.io_ops": [_FILES, f"{_IO}.readers:*Reader ReaderBase"],
    f"{_OPS}.parsing_ops": [
        f"{_IO}.decoding:decode_raw=decode_raw_v2 decode_raw_v1=decode_raw decode_csv_v2",
        f"{_IO}:*Feature parse_*",
        _DECODING,
    ],
}
