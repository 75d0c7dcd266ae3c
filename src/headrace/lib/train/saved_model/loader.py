"""Reading a SavedModel."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any

from headrace.base import errors, files
from headrace.formats import messages, protos
from headrace.graph import Graph, GraphKeys
from headrace.lib.train.saved_model import constants
from headrace.lib.train.saved_model.builder import variables_prefix
from headrace.lib.train.saving.importing import import_with_saver
from headrace.lib.train.saving.saver import Saver
from headrace.lib.variables.slices import within

_FILENAMES = constants.SAVED_MODEL_FILENAME_PB, constants.SAVED_MODEL_FILENAME_PBTXT


def _model_file(folder: str) -> str | None:
    return next(filter(files.exists, (os.path.join(folder, name) for name in _FILENAMES)), None)


def maybe_saved_model_directory(export_dir: files.AnyPath) -> bool:
    """Whether the folder has the file that holds a SavedModel's graphs."""
    return _model_file(files.as_path(export_dir)) is not None


def parse_saved_model(export_dir: files.AnyPath) -> protos.SavedModel:
    folder = files.as_path(export_dir)
    if (path := _model_file(folder)) is None:
        inner = files.list_directory(folder) if files.is_directory(folder) else []
        nearby = [os.path.dirname(folder), *(os.path.join(folder, name) for name in inner)]
        found = [other for other in nearby if other and _model_file(other)]
        raise OSError(
            f"SavedModel file does not exist at: {folder}/{{{'|'.join(_FILENAMES[::-1])}}}"
            + (f". There is one in {found[-1]}: pass that folder." if found else "")
        )
    try:
        return messages.read(path, protos.SavedModel, "meta_graphs")
    except errors.DataLossError as error:
        raise OSError(error.message) from None


def assets_of(meta_graph: Any) -> list[Any]:
    """The `AssetFileDef`s, from either of the places that hold them."""
    listed = meta_graph.collection_def.get(constants.ASSETS_KEY)
    packed = listed.any_list.value if listed else ()
    return list(meta_graph.asset_file_def) or [
        protos.AssetFileDef.FromString(p.value) for p in packed
    ]


def _init_op_name(meta_graph: Any) -> str | None:
    if signature := meta_graph.signature_def.get(constants.INIT_OP_SIGNATURE_KEY):
        return signature.outputs[constants.INIT_OP_SIGNATURE_KEY].name
    for key in (constants.MAIN_OP_KEY, constants.LEGACY_INIT_OP_KEY):
        if collection := meta_graph.collection_def.get(key):
            if len(collection.node_list.value) != 1:
                raise RuntimeError(f"Expected exactly one SavedModel init op in {key}.")
            return collection.node_list.value[0]
    return None


class SavedModelLoader:
    """The steps of `load`, one by one."""

    def __init__(self, export_dir: files.AnyPath) -> None:
        self.export_dir = files.as_path(export_dir)
        self.variables_path = variables_prefix(self.export_dir)
        self.saved_model = parse_saved_model(export_dir)

    def get_meta_graph_def_from_tags(self, tags: Iterable[str]) -> Any:
        wanted = {tags} if isinstance(tags, str) else set(tags)
        graphs = self.saved_model.meta_graphs
        for meta_graph in graphs:
            if set(meta_graph.meta_info_def.tags) == wanted:
                return meta_graph
        raise RuntimeError(
            f"MetaGraphDef associated with tags {str(sorted(wanted))[1:-1]} could not be found in "
            f"SavedModel. It has: {', '.join(str(list(m.meta_info_def.tags)) for m in graphs)}."
        )

    def load_graph(
        self,
        graph: Graph,
        tags: Iterable[str],
        import_scope: str | None = None,
        **saver_kwargs: Any,
    ) -> tuple[Saver | None, list[Any] | None]:
        """Gives the saver, and the elements that the keyword `return_elements` names."""
        meta_graph = self.get_meta_graph_def_from_tags(tags)
        with graph.as_default():
            return import_with_saver(meta_graph, import_scope=import_scope, **saver_kwargs)

    def restore_variables(
        self, sess: Any, saver: Saver | None, import_scope: str | None = None
    ) -> None:
        if saver is not None:
            saver.restore(sess, self.variables_path)
        elif sess.graph.get_collection(GraphKeys.GLOBAL_VARIABLES, import_scope):
            raise ValueError(
                "No tf.train.Saver object was passed, but the graph has variables to restore. "
                "Pass the one that load_graph gives."
            )

    def run_init_ops(self, sess: Any, tags: Iterable[str], import_scope: str | None = None) -> None:
        """Run the graph's main op, feeding it the paths that the assets have now."""
        meta_graph = self.get_meta_graph_def_from_tags(tags)
        if (name := _init_op_name(meta_graph)) is None:
            return
        folder, feeds = os.path.join(self.export_dir, constants.ASSETS_DIRECTORY), {}
        for asset in assets_of(meta_graph):
            path = os.fsencode(os.path.join(folder, asset.filename))
            feeds[within(import_scope, asset.tensor_info.name)] = path
        sess.run(within(import_scope, name), feeds)

    def load(
        self, sess: Any, tags: Iterable[str], import_scope: str | None = None, **saver_kwargs: Any
    ) -> Any:
        saver, _ = self.load_graph(sess.graph, tags, import_scope, **saver_kwargs)
        if saver is not None:
            self.restore_variables(sess, saver, import_scope)
        self.run_init_ops(sess, tags, import_scope)
        return self.get_meta_graph_def_from_tags(tags)


def load(
    sess: Any,
    tags: Iterable[str],
    export_dir: files.AnyPath,
    import_scope: str | None = None,
    **saver_kwargs: Any,
) -> Any:
    """Add the graph with these tags to the session's, ready to run. Gives its `MetaGraphDef`."""
    return SavedModelLoader(export_dir).load(sess, tags, import_scope, **saver_kwargs)
