"""The names of `tf.train` that save and restore."""

from headrace.lib.summary.writer import summary_iterator
from headrace.lib.train.saving.initializing import init_from_checkpoint
from headrace.lib.train.saving.management import (
    checkpoint_exists,
    checkpoints_iterator,
    generate_checkpoint_state_proto,
    get_checkpoint_mtimes,
    get_checkpoint_state,
    latest_checkpoint,
    remove_checkpoint,
    update_checkpoint_state,
)
from headrace.lib.train.saving.meta_graphs import export_meta_graph
from headrace.lib.train.saving.reading import (
    NewCheckpointReader,
    list_variables,
    load_checkpoint,
    load_variable,
)
from headrace.lib.train.saving.saver import Saver
from headrace.ops.exporting import write_graph
