"""The names of `tf.train` that save and restore."""

from headrace.graph.export import write_graph
from headrace.summary.writer import summary_iterator
from headrace.train.saving.initializing import init_from_checkpoint
from headrace.train.saving.management import (
    checkpoint_exists,
    checkpoints_iterator,
    generate_checkpoint_state_proto,
    get_checkpoint_mtimes,
    get_checkpoint_state,
    latest_checkpoint,
    remove_checkpoint,
    update_checkpoint_state,
)
from headrace.train.saving.meta_graphs import export_meta_graph
from headrace.train.saving.reading import (
    NewCheckpointReader,
    list_variables,
    load_checkpoint,
    load_variable,
)
from headrace.train.saving.saver import Saver
