"""A graph and its parts as protocol buffers."""

from headrace.ops.exporting.attrs import (
    from_attr_value,
    make_ndarray,
    make_tensor_proto,
    public_attr,
)
from headrace.ops.exporting.graphs import graph_def, versions, write_graph, write_proto
from headrace.ops.exporting.meta_graphs import meta_graph_def
from headrace.ops.exporting.nodes import node_def, op_def

__all__ = [
    "from_attr_value",
    "graph_def",
    "make_ndarray",
    "make_tensor_proto",
    "meta_graph_def",
    "node_def",
    "op_def",
    "public_attr",
    "versions",
    "write_graph",
    "write_proto",
]
