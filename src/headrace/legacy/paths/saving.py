"""Checkpoints and summaries."""

_SAVING = "headrace.lib.train.saving"
_MODEL = "headrace.lib.train.saved_model"
_SAVED_MODEL = "tensorflow.python.saved_model"
_TRAINING = "tensorflow.python.training"

PATHS = {
    "tensorflow.python.framework.graph_io": "headrace.ops.exporting:write_graph",
    "tensorflow.python.framework.graph_util": f"{_SAVING}.graph_util",
    "tensorflow.python.framework.graph_util_impl": f"{_SAVING}.graph_util",
    "tensorflow.python.framework.importer": "headrace.ops.importing:import_graph_def",
    "tensorflow.python.framework.meta_graph": [
        f"{_SAVING}.importing:import_scoped_meta_graph read_meta_graph_file",
        f"{_SAVING}.meta_graphs:export_scoped_meta_graph",
    ],
    **{
        f"{_SAVED_MODEL}.{name}{ending}": f"{_MODEL}.{source}"
        for name, source in {
            "builder": "builder:SavedModelBuilder",
            "loader": "loader",
            "main_op": "builder:main_op*",
            "signature_def_utils": "signatures:*signature*",
            "utils": "signatures:*tensor_info*",
        }.items()
        for ending in ("", "_impl")
    },
    f"{_SAVED_MODEL}.constants": f"{_MODEL}.constants",
    f"{_SAVED_MODEL}.saved_model": "headrace.tf.saved_model",
    f"{_SAVED_MODEL}.signature_constants": f"{_MODEL}.signature_constants",
    f"{_SAVED_MODEL}.simple_save": f"{_MODEL}.builder:simple_save",
    f"{_SAVED_MODEL}.tag_constants": f"{_MODEL}.tag_constants",
    "tensorflow.python.tools.freeze_graph": f"{_SAVING}.freezing:freeze_graph*",
    f"{_TRAINING}.warm_starting_util": f"{_SAVING}.warm_starting:VocabInfo warm_start",
    "tensorflow.python.pywrap_tensorflow": [
        f"{_SAVING}.reading:*CheckpointReader",
        "headrace.formats.events:EventsWriter",
    ],
    "tensorflow.python.summary.summary": "headrace.tf.summary",
    "tensorflow.python.summary.summary_iterator": "headrace.lib.summary.writer:summary_iterator",
    "tensorflow.python.summary.writer.writer": "headrace.lib.summary.writer:FileWriter",
    "tensorflow.python.summary.writer.writer_cache": "headrace.lib.summary.writer:FileWriterCache",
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
        f"{_SAVING}.importing:import_meta_graph",
        f"{_SAVING}.management:*checkpoint*",
    ],
    f"{_TRAINING}.saving.saveable_object": f"{_SAVING}.saveables:SaveSpec SaveableObject",
    f"{_TRAINING}.saving.saveable_object_util": f"{_SAVING}.saveables:op_list_to_dict",
    f"{_TRAINING}.summary_io": (
        "headrace.lib.summary.writer:SummaryWriterCache=FileWriterCache summary_iterator"
    ),
}
