"""`import_meta_graph`: a graph with its collections and its saver."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any

from headrace.base import errors, files, logging
from headrace.base.compat import as_text
from headrace.formats import messages, protos
from headrace.graph import Graph, GraphKeys, get_default_graph
from headrace.lib.train.input.runners import QueueRunner
from headrace.lib.train.saving.saver import Saver
from headrace.lib.variables import Variable
from headrace.lib.variables.slices import within, without
from headrace.ops import importing
from headrace.ops.exporting.meta_graphs import OBJECT_COLLECTIONS, UNBOUND

#: Imported ops know their own conds and loops, and a file has only the names of saveable objects.
_LEFT_OUT = ("cond_context", "while_context", GraphKeys.SAVEABLE_OBJECTS)


def read_meta_graph_file(filename: files.AnyPath) -> protos.MetaGraphDef:
    """A `MetaGraphDef` from a file, binary or text."""
    path = files.as_path(filename)
    if not files.exists(path) or files.is_directory(path):
        hint = f" Pass {path}.meta." if files.exists(f"{path}.meta") else ""
        raise OSError(f"File {path} does not exist.{hint}")
    try:
        return messages.read(path, protos.MetaGraphDef, "graph_def")
    except errors.DataLossError as error:
        raise OSError(error.message) from None


def import_meta_graph(
    meta_graph_or_file: Any,
    clear_devices: bool = False,
    import_scope: str | None = None,
    **kwargs: Any,
) -> Saver | None:
    """Add a saved graph and its collections to the default graph.

    Gives the saver that restores it, or None if it has no variables. Keywords are those of
    `import_scoped_meta_graph`, such as `input_map`.
    """
    return import_with_saver(meta_graph_or_file, clear_devices, import_scope, **kwargs)[0]


def import_with_saver(
    meta_graph_or_file: Any,
    clear_devices: bool = False,
    import_scope: str | None = None,
    **kwargs: Any,
) -> tuple[Saver | None, list[Any] | None]:
    """The saver, and the elements that the keyword `return_elements` names."""
    meta_graph = _as_meta_graph(meta_graph_or_file)
    scope, _, elements = _import(meta_graph, clear_devices, import_scope=import_scope, **kwargs)
    if meta_graph.HasField("saver_def"):
        return Saver(saver_def=meta_graph.saver_def, name=scope or None), elements
    graph = kwargs.get("graph") or get_default_graph()
    keys = GraphKeys.GLOBAL_VARIABLES, GraphKeys.SAVEABLE_OBJECTS
    if any(graph.get_collection(key, scope or None) for key in keys):
        with graph.as_default():
            return Saver(), elements
    logging.info("Saver not created because there are no variables in the graph to restore")
    return None, elements


def import_scoped_meta_graph(
    meta_graph_or_file: Any,
    clear_devices: bool = False,
    graph: Graph | None = None,
    import_scope: str | None = None,
    input_map: Mapping[str, Any] | None = None,
    unbound_inputs_col_name: str | None = "unbound_inputs",
    restore_collections_predicate: Callable[[str], bool] = lambda key: True,
) -> dict[str, Variable]:
    """Add a saved graph and its collections to `graph`, and give its variables by name."""
    return _import(
        _as_meta_graph(meta_graph_or_file),
        clear_devices,
        graph,
        import_scope,
        input_map,
        unbound_inputs_col_name,
        restore_collections_predicate,
    )[1]


def _as_meta_graph(given: Any) -> protos.MetaGraphDef:
    return given if isinstance(given, protos.MetaGraphDef) else read_meta_graph_file(given)


def _import(
    meta_graph: protos.MetaGraphDef,
    clear_devices: bool,
    graph: Graph | None = None,
    import_scope: str | None = None,
    input_map: Mapping[str, Any] | None = None,
    unbound_inputs_col_name: str | None = "unbound_inputs",
    restore_collections_predicate: Callable[[str], bool] = lambda key: True,
    return_elements: Any = None,
) -> tuple[str, dict[str, Variable], list[Any] | None]:
    collections = dict(meta_graph.collection_def)
    if unbound := collections.pop(unbound_inputs_col_name, None):
        mapped = {as_text(key).removesuffix(":0") for key in input_map or ()}
        if missing := sorted({as_text(name) for name in unbound.bytes_list.value} - mapped):
            raise ValueError(
                f"Graph contains unbound inputs: {', '.join(missing)}. They were outside the "
                f"scope that was exported: give each in input_map, with its {UNBOUND} prefix."
            )
    graph = graph or get_default_graph()
    with graph.as_default():
        name = import_scope or (graph.scopes.name and graph.scopes.name + "/")
        op_defs = meta_graph.meta_info_def.stripped_op_list.op
        importer = importing.import_under(
            name, meta_graph.graph_def, input_map, op_defs, clear_devices
        )
        scope = importer.prefix.rstrip("/")
        reader = _CollectionReader(importer, scope, collections.get(GraphKeys.TRAINABLE_VARIABLES))
        for key, collection in sorted(collections.items()):
            if key not in _LEFT_OUT and restore_collections_predicate(key):
                for item in reader.items(key, collection):
                    graph.add_to_collection(key, item)
    variables = graph.get_collection(GraphKeys.GLOBAL_VARIABLES, scope or None)
    elements = return_elements and [importing.requested(importer, n) for n in return_elements]
    return scope, {without(scope, variable.name): variable for variable in variables}, elements


class _CollectionReader:
    def __init__(self, importer: importing.Importer, scope: str, trainable: Any) -> None:
        self._importer, self._scope = importer, scope
        self._trainable = set(trainable.bytes_list.value if trainable else ())
        self._variable = functools.cache(self._new_variable)  # one object in all collections

    def items(self, key: str, collection: Any) -> list[Any]:
        kind = collection.WhichOneof("kind")
        values = list(getattr(collection, kind).value) if kind else []
        if kind == "node_list":
            return [self._element(name) for name in values]
        if kind != "bytes_list" or key not in OBJECT_COLLECTIONS:
            return values
        if key == GraphKeys.SAVERS:
            return [Saver.from_proto(protos.SaverDef.FromString(v), self._scope) for v in values]
        if key == GraphKeys.QUEUE_RUNNERS:
            described = map(protos.QueueRunnerDef.FromString, values)
            return [QueueRunner.from_proto(runner, self._scope) for runner in described]
        return [self._variable(value) for value in values]

    def _element(self, name: str) -> Any:
        try:
            return self._importer.graph.as_graph_element(within(self._scope, name))
        except KeyError:
            return importing.requested(self._importer, name)

    def _new_variable(self, serialized: bytes) -> Variable:
        described = protos.VariableDef.FromString(serialized)
        described.trainable |= serialized in self._trainable  # early releases lack the field
        if described.initial_value_name:  # it may be a node that only routes a value
            initial = self._element(described.initial_value_name)
            described.initial_value_name = without(self._scope, initial.name)
        return Variable.from_proto(described, self._scope)
