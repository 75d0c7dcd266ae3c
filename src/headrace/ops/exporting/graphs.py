"""A whole graph as a `GraphDef`, in memory and on disk."""

from __future__ import annotations

import os
from typing import Any

from headrace.base import allocator, files
from headrace.formats import protos
from headrace.graph.graph import Graph
from headrace.ops.exporting.frames import FrameWriter


@allocator.collection_paused()
def graph_def(graph: Graph, from_version: int = 0, add_shapes: bool = False) -> protos.GraphDef:
    result = protos.GraphDef(versions=graph.graph_def_versions)
    ops = graph.get_operations()
    writer = FrameWriter(result.node, {op.name for op in ops}, add_shapes, result.library)
    for op in ops[:from_version]:
        writer.add(op)  # for the names of the nodes that later ops share with these
    earlier = len(result.node)
    for op in ops[from_version:]:
        writer.add(op)
    writer.close_loops()
    del result.node[:earlier]
    return result


def write_proto(message: Any, path: files.AnyPath, as_text: bool) -> None:
    """Replace the file, whole or not at all. Its folder is made if need be."""
    from google.protobuf import text_format

    if as_text:
        content = text_format.MessageToString(message, as_utf8=False).encode()
    else:
        content = message.SerializeToString(deterministic=True)
    files.make_directories(os.path.dirname(files.as_path(path)))
    with files.replacing(path) as stream:
        stream.write(content)


def write_graph(
    graph_or_graph_def: Any, logdir: files.AnyPath, name: files.AnyPath, as_text: bool = True
) -> str:
    """Write a graph to the file `name` in `logdir`, and give its path."""
    message = graph_or_graph_def
    if isinstance(message, Graph):
        message = message.as_graph_def()
    if not hasattr(message, "SerializeToString"):
        raise TypeError(f"write_graph takes a tf.Graph or a GraphDef, not {type(message)}.")
    path = os.path.join(files.as_path(logdir), files.as_path(name))
    write_proto(message, path, as_text)
    return path
