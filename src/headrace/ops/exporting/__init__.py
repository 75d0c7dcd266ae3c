"""A whole graph as a `GraphDef` or a `MetaGraphDef`, in the form that TensorFlow runs."""

from headrace.ops.exporting.graphs import write_graph, write_proto
from headrace.ops.exporting.meta_graphs import meta_graph_def
