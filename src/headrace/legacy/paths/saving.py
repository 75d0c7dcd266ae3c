"""Checkpoints and summaries."""

_SAVING = "headrace.train.saving"
_TRAINING = "tensorflow.python.training"

PATHS = {
    "tensorflow.python.pywrap_tensorflow": f"{_SAVING}.reading:*CheckpointReader",
    "tensorflow.python.summary.summary": "headrace.tf.summary",
    "tensorflow.python.summary.summary_iterator": "headrace.summary.writer:summary_iterator",
    "tensorflow.python.summary.writer.writer": "headrace.summary.writer:FileWriter",
    "tensorflow.python.summary.writer.writer_cache": "headrace.summary.writer:FileWriterCache",
    "tensorflow.python.tools.inspect_checkpoint": f"{_SAVING}.printing:print_*",
    f"{_TRAINING}.checkpoint_management": f"{_SAVING}.management",
    f"{_TRAINING}.checkpoint_utils": [
        f"{_SAVING}.reading:load_* list_variables",
        f"{_SAVING}.initializing:init_from_checkpoint",
        f"{_SAVING}.management:checkpoints_iterator wait_for_new_checkpoint",
    ],
    f"{_TRAINING}.saver": [
        f"{_SAVING}.saver:Saver",
        f"{_SAVING}.builder:BaseSaverBuilder BulkSaverBuilder=BaseSaverBuilder",
        f"{_SAVING}.meta_graphs:export_meta_graph",
        f"{_SAVING}.management:*checkpoint*",
    ],
    f"{_TRAINING}.saving.saveable_object": f"{_SAVING}.saveables:SaveSpec SaveableObject",
    f"{_TRAINING}.saving.saveable_object_util": f"{_SAVING}.saveables:op_list_to_dict",
    f"{_TRAINING}.summary_io": (
        "headrace.summary.writer:SummaryWriterCache=FileWriterCache summary_iterator"
    ),
}
