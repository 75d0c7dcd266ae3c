"""A graph with its collections and saver as a `MetaGraphDef`."""

from __future__ import annotations

import numbers
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from headrace.base import logging
from headrace.base.compat import as_bytes
from headrace.formats import protos
from headrace.graph import registry
from headrace.graph.graph import Graph
from headrace.graph.keys import GraphKeys
from headrace.graph.node_defs import op_def
from headrace.graph.versions import GIT_VERSION, VERSION
from headrace.ops.exporting import portable

#: The collections whose items are stored as their `to_proto()`, and not by name.
OBJECT_COLLECTIONS = {
    GraphKeys.GLOBAL_STEP, GraphKeys.GLOBAL_VARIABLES, GraphKeys.LOCAL_VARIABLES,
    GraphKeys.METRIC_VARIABLES, GraphKeys.MODEL_VARIABLES, GraphKeys.MOVING_AVERAGE_VARIABLES,
    GraphKeys.QUEUE_RUNNERS, GraphKeys.SAVERS, GraphKeys.TRAINABLE_VARIABLES,
}  # fmt: skip
UNBOUND = "$unbound_inputs_"


def meta_graph_def(
    graph: Graph,
    graph_def: Any = None,
    *,
    meta_info_def: Any = None,
    saver_def: Any = None,
    collection_list: Iterable[Any] | None = None,
    export_scope: str | None = None,
    clear_devices: bool = False,
    clear_extraneous_savers: bool = False,
    strip_default_attrs: bool = False,
    unbound_inputs_col_name: str | None = "unbound_inputs",
) -> protos.MetaGraphDef:
    """The collections come from `graph`, and so do the nodes unless `graph_def` is given."""
    result = protos.MetaGraphDef(meta_info_def=meta_info_def, saver_def=saver_def)
    result.graph_def.CopyFrom(graph_def or graph.as_graph_def(add_shapes=True))
    nodes = result.graph_def.node
    for node in nodes if graph_def is None else ():
        if node.op in registry.OPS and registry.OPS[node.op].is_own:
            portable.disguise(node, graph.get_operation_by_name(node.name))
    scope = export_scope.rstrip("/") + "/" if export_scope else ""
    only_saver = saver_def if clear_extraneous_savers else None
    left_out = _other_savers(nodes, only_saver) if clear_extraneous_savers else set()
    left_out.update(node.name for node in nodes if not node.name.startswith(scope))
    for index in reversed(range(len(nodes))):
        if nodes[index].name in left_out:
            del nodes[index]
    unbound = _leave_scope(nodes, scope) if scope else []
    for node in nodes if clear_devices else ():
        node.ClearField("device")
    _describe(result.meta_info_def, nodes, strip_default_attrs)
    for key in graph.get_all_collection_keys() if collection_list is None else collection_list:
        items = [] if key == GraphKeys.SAVEABLE_OBJECTS else graph.get_collection(key)
        if key == GraphKeys.SAVERS and clear_extraneous_savers:
            items = [saver for saver in items if saver.saver_def == only_saver]
        _add_collection(result, key, items, scope, left_out)
    if unbound and unbound_inputs_col_name:
        _add_collection(result, unbound_inputs_col_name, unbound, "", ())
    return result


def _describe(info: Any, nodes: Sequence[Any], strip_default_attrs: bool) -> None:
    info.tensorflow_version, info.tensorflow_git_version = VERSION, GIT_VERSION
    used = sorted({node.op for node in nodes}.intersection(registry.OPS))
    definitions = {name: op_def(registry.OPS[name]) for name in used}
    if not info.HasField("stripped_op_list"):
        info.stripped_op_list.op.extend(definitions.values())
    if strip_default_attrs:
        info.stripped_default_attrs = True
        for node in nodes:
            for attr in definitions[node.op].attr if node.op in definitions else ():
                if (
                    attr.HasField("default_value")
                    and node.attr.get(attr.name) == attr.default_value
                ):
                    del node.attr[attr.name]


def _other_savers(nodes: Sequence[Any], kept: Any) -> set[str]:
    """The nodes in the name scope of any saver but `kept`."""
    scopes = {node.name.rpartition("/")[0] for node in nodes if node.op in ("SaveV2", "RestoreV2")}
    restorers = {node.name.rpartition("/")[0] for node in nodes if "/restore_all" in node.name}
    own = kept.restore_op_name.rpartition("/")[0] if kept else None
    others = tuple(f"{scope}/" for scope in scopes & restorers if scope != own)
    return {node.name for node in nodes if node.name.startswith(others)}


def _leave_scope(nodes: Sequence[Any], scope: str) -> list[str]:
    """Take `scope` off every name, and give the marked names of the inputs from outside it."""
    unbound = []
    for node in nodes:
        node.name = node.name.removeprefix(scope)
        for index, source in enumerate(node.input):
            name = source.removeprefix("^")
            name = name.removeprefix(scope) if name.startswith(scope) else UNBOUND + name
            node.input[index] = "^" * source.startswith("^") + name
            if name.startswith(UNBOUND):
                unbound.append(node.input[index])
        if "_class" in node.attr:
            groups, inside = node.attr["_class"].list.s, f"loc:@{scope}".encode()
            groups[:] = [b"loc:@" + g.removeprefix(inside) for g in groups if g.startswith(inside)]
        if "frame_name" in node.attr:
            node.attr["frame_name"].s = node.attr["frame_name"].s.removeprefix(scope.encode())
    return unbound


def _add_collection(
    result: Any, key: Any, items: list[Any], scope: str, left_out: Collection[str]
) -> None:
    def is_exported(item: Any) -> bool:
        name = getattr(item, "name", None)
        return not isinstance(name, str) or name.partition(":")[0] not in left_out

    if not (items := list(filter(is_exported, items))):
        return
    try:
        kind, values = _stored(key, items, scope)
        result.collection_def[key].CopyFrom(protos.CollectionDef(**{kind: {"value": values}}))
    except (AttributeError, TypeError, ValueError):
        # Programs keep all sorts of Python objects in collections, and their saves must succeed.
        logging.warning(
            "The collection %r is left out of the meta graph: only graph elements, numbers or "
            "strings, all of one kind, can be stored.",
            key,
        )


def _stored(key: str, items: list[Any], scope: str) -> tuple[str, list[Any]]:
    first = items[0]
    if key in OBJECT_COLLECTIONS:
        messages = (item.to_proto(export_scope=scope or None) for item in items)
        return "bytes_list", [m.SerializeToString() for m in messages if m is not None]
    if isinstance(first, str | bytes):
        return "bytes_list", [as_bytes(item) for item in items]
    if isinstance(first, numbers.Integral):
        return "int64_list", [item.__index__() for item in items]
    if isinstance(first, numbers.Real):
        return "float_list", [float(item) for item in items]
    if hasattr(first, "type_url"):
        return "any_list", [{"type_url": item.type_url, "value": item.value} for item in items]
    return "node_list", [item.name.removeprefix(scope) for item in items]
