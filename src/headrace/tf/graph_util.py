"""`tf.graph_util`."""

from headrace.lib.train.saving.graph_util import (
    convert_variables_to_constants,
    extract_sub_graph,
    must_run_on_cpu,
    remove_training_nodes,
    tensor_shape_from_node_def_name,
)
from headrace.ops.importing import import_graph_def
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
