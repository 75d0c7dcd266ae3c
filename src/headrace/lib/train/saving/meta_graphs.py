"""`export_meta_graph`."""

from __future__ import annotations

from typing import Any

from headrace.base.files import AnyPath
from headrace.formats import protos
from headrace.graph import Graph, GraphKeys, get_default_graph
from headrace.lib.variables.slices import without
from headrace.ops import exporting


def export_meta_graph(
    filename: AnyPath | None = None,
    meta_info_def: Any = None,
    graph_def: Any = None,
    saver_def: Any = None,
    collection_list: Any = None,
    as_text: bool = False,
    graph: Graph | None = None,
    export_scope: str | None = None,
    clear_devices: bool = False,
    clear_extraneous_savers: bool = False,
    strip_default_attrs: bool = False,
    save_debug_info: bool = False,
    **kwargs: Any,
) -> protos.MetaGraphDef:
    """A graph and its collections as a `MetaGraphDef`, also written to `filename` if given."""
    refuse_debug_info(save_debug_info)
    for name, value, kind in [
        ("meta_info_def", meta_info_def, protos.MetaGraphDef.MetaInfoDef),
        ("graph_def", graph_def, protos.GraphDef),
        ("saver_def", saver_def, protos.SaverDef),
        ("graph", graph, Graph),
    ]:
        if value is not None and not isinstance(value, kind):
            raise TypeError(f"{name} must be of type {kind.__name__}, not {type(value).__name__}.")
    result = exporting.meta_graph_def(
        graph or get_default_graph(),
        graph_def,
        meta_info_def=meta_info_def,
        saver_def=saver_def,
        collection_list=collection_list,
        export_scope=export_scope,
        clear_devices=clear_devices,
        clear_extraneous_savers=clear_extraneous_savers,
        strip_default_attrs=strip_default_attrs,
        **kwargs,
    )
    if filename:
        exporting.write_proto(result, filename, as_text)
    return result


def export_scoped_meta_graph(
    filename: AnyPath | None = None,
    graph_def: Any = None,
    graph: Graph | None = None,
    export_scope: str | None = None,
    as_text: bool = False,
    **kwargs: Any,
) -> tuple[protos.MetaGraphDef, dict[str, Any]]:
    """`export_meta_graph`, and the variables of the scope by their names within it."""
    graph = graph or get_default_graph()
    meta_graph = export_meta_graph(
        filename, None, graph_def, as_text=as_text, graph=graph, export_scope=export_scope, **kwargs
    )
    variables = graph.get_collection(GraphKeys.GLOBAL_VARIABLES, export_scope)
    return meta_graph, {without(export_scope, variable.name): variable for variable in variables}


def refuse_debug_info(save_debug_info: bool) -> None:
    if save_debug_info:
        raise NotImplementedError("save_debug_info is not supported. Leave it out.")
