"""`freeze_graph`: from a saved graph and its checkpoint to one file of constants."""

from __future__ import annotations

from typing import Any

from headrace.base import files
from headrace.formats import checkpoint, messages, protos
from headrace.graph import Graph
from headrace.lib.train.saved_model import loader
from headrace.lib.train.saving.graph_util import convert_variables_to_constants
from headrace.lib.train.saving.importing import import_meta_graph, read_meta_graph_file
from headrace.lib.train.saving.saver import Saver
from headrace.ops import exporting, importing, state
from headrace.runtime.session.session import Session


def _names(listing: str | None) -> list[str]:
    return [name for name in (listing or "").replace(" ", "").split(",") if name]


def freeze_graph_with_def_protos(
    input_graph_def: Any,
    input_saver_def: Any,
    input_checkpoint: str,
    output_node_names: str,
    restore_op_name: Any,
    filename_tensor_name: Any,
    output_graph: files.AnyPath | None,
    clear_devices: bool,
    initializer_nodes: str,
    variable_names_whitelist: str = "",
    variable_names_blacklist: str = "",
    input_meta_graph_def: Any = None,
    input_saved_model_dir: str | None = None,
    saved_model_tags: Any = None,
    checkpoint_version: int = 2,
) -> protos.GraphDef:
    """The frozen graph, also written to `output_graph`. Lists of names are joined by commas.

    The graph and the checkpoint tell what `restore_op_name`, `filename_tensor_name` and
    `checkpoint_version` would, so those are only hints.
    """
    if not input_saved_model_dir and not checkpoint.exists(input_checkpoint):
        raise ValueError(f"Input checkpoint '{input_checkpoint}' doesn't exist!")
    if not (outputs := _names(output_node_names)):
        raise ValueError("You need to supply the name of a node to --output_node_names.")
    with Graph().as_default(), Session() as session:
        if input_saved_model_dir:
            graph_def = loader.load(
                session, saved_model_tags or [], input_saved_model_dir
            ).graph_def
        elif input_meta_graph_def:
            graph_def = input_meta_graph_def.graph_def
            if saver := import_meta_graph(input_meta_graph_def, clear_devices=True):
                saver.restore(session, input_checkpoint)
        else:
            graph_def = input_graph_def
            importing.import_under("", graph_def, None, (), clear_devices=True)
            _restore(session, input_saver_def, input_checkpoint)
        session.run(_names(initializer_nodes))
        kept = _names(variable_names_whitelist) or None, _names(variable_names_blacklist)
        frozen = convert_variables_to_constants(session, graph_def, outputs, *kept)
    for node in frozen.node if clear_devices else ():
        node.ClearField("device")
    if output_graph:
        exporting.write_proto(frozen, output_graph, as_text=False)
    return frozen


def _restore(session: Session, saver_def: Any, prefix: str) -> None:
    if saver_def:
        Saver(saver_def=saver_def).restore(session, prefix)
        return
    reader, assignments = checkpoint.open_reader(prefix), []
    for op in session.graph.get_operations():
        if op.type in ("VariableV2", "VarHandleOp") and op.name in reader:
            assign = state.Assign if op.type == "VariableV2" else state.AssignVariableOp
            made = assign(op.outputs[0], reader.read(op.name))
            assignments.append(getattr(made, "op", made))
    session.run(assignments)


def freeze_graph(
    input_graph: str,
    input_saver: str,
    input_binary: bool,
    input_checkpoint: str,
    output_node_names: str,
    restore_op_name: Any,
    filename_tensor_name: Any,
    output_graph: files.AnyPath | None,
    clear_devices: bool,
    initializer_nodes: str,
    variable_names_whitelist: str = "",
    variable_names_blacklist: str = "",
    input_meta_graph: str | None = None,
    input_saved_model_dir: str | None = None,
    saved_model_tags: str = "serve",
    checkpoint_version: int = 2,
) -> protos.GraphDef:
    """`freeze_graph_with_def_protos`, from files. Each is read in the form that it has."""
    graph_def = saver_def = None
    if input_graph and not input_saved_model_dir:
        graph_def = messages.read(files.as_path(input_graph), protos.GraphDef, "node")
    if input_saver:
        saver_def = messages.read(files.as_path(input_saver), protos.SaverDef, "restore_op_name")
    return freeze_graph_with_def_protos(
        graph_def,
        saver_def,
        input_checkpoint,
        output_node_names,
        restore_op_name,
        filename_tensor_name,
        output_graph,
        clear_devices,
        initializer_nodes,
        variable_names_whitelist,
        variable_names_blacklist,
        read_meta_graph_file(input_meta_graph) if input_meta_graph else None,
        input_saved_model_dir,
        _names(saved_model_tags),
        checkpoint_version,
    )
