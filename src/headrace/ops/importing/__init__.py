"""`import_graph_def`, and the `Importer` behind it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from headrace.base import allocator, logging
from headrace.base.compat import as_text
from headrace.formats import protos
from headrace.graph import Operation, convert_to_tensor, get_default_graph, name_scope
from headrace.ops.importing.definitions import describe, lacking
from headrace.ops.importing.importer import Importer
from headrace.ops.importing.nodes import Port


def import_graph_def(
    graph_def: Any,
    input_map: Mapping[Any, Any] | None = None,
    return_elements: Iterable[str | bytes] | None = None,
    name: str | None = None,
    op_dict: Any = None,
    producer_op_list: Any = None,
) -> list[Any] | None:
    """Add a graph's nodes to the default graph, in the name scope `name` ("import" by default).

    `input_map` replaces tensors of `graph_def`, by name, with tensors of this graph. Gives the
    tensors and ops that `return_elements` names. An op that Headrace lacks is imported all the
    same, with a warning; `producer_op_list` and `op_dict` tell the types of its outputs.
    """
    wanted = None if return_elements is None else list(return_elements)
    if not all(isinstance(item, str | bytes) for item in wanted or ()):
        raise TypeError("return_elements must be a list of strings.")
    op_defs = [*(op_dict or {}).values(), *(producer_op_list.op if producer_op_list else ())]
    importer = import_under(name, graph_def, input_map, op_defs)
    return None if wanted is None else [requested(importer, as_text(item)) for item in wanted]


@allocator.collection_paused()
def import_under(
    name: str | None,
    graph_def: Any,
    input_map: Mapping[Any, Any] | None,
    op_defs: Iterable[Any],
    clear_devices: bool = False,
) -> Importer:
    """Import a whole graph into the default one, warning of all that cannot run."""
    graph_def = _as_graph_def(graph_def)
    if not isinstance(input_map, Mapping | None) or not all(
        isinstance(key, str | bytes) for key in input_map or ()
    ):
        raise TypeError("input_map must be a dictionary mapping strings to Tensor objects.")
    given = {as_text(key): value for key, value in (input_map or {}).items()}
    _check_keys(given, graph_def)
    with (
        name_scope(name, "import", given.values()) as scope,
        name_scope("_inputs" if scope else ""),
    ):
        graph, mapped = get_default_graph(), {k: _element(k, v) for k, v in given.items()}
    importer = Importer(graph, scope, mapped, clear_devices)
    before = lacking(graph)
    importer.add(graph_def, op_defs)
    if (missing := lacking(graph)) != before:
        logging.warning("%s", describe(missing))
    return importer


def requested(importer: Importer, name: str) -> Any:
    try:
        return importer.element(name)
    except KeyError:
        kind = "tensor" if ":" in name else "node"
        raise ValueError(f"Requested return {kind} '{name}' not found in graph def") from None


def _as_graph_def(message: Any) -> Any:
    if isinstance(message, protos.GraphDef):
        return message
    if getattr(getattr(message, "DESCRIPTOR", None), "name", None) == "GraphDef":
        return protos.GraphDef.FromString(message.SerializeToString())  # another library's copy
    raise TypeError(
        f"graph_def must be a GraphDef proto, not {type(message).__name__}. Parse a file's bytes "
        "with tf.GraphDef.FromString, or take the graph_def of a MetaGraphDef."
    )


def _check_keys(input_map: Mapping[str, Any], graph_def: Any) -> None:
    names = {node.name for node in graph_def.node} if input_map else set()
    names.update(Port.parse(text.lstrip("^")).node for n in graph_def.node for text in n.input)
    if unknown := [key for key in input_map if Port.parse(key.lstrip("^")).node not in names]:
        raise ValueError(
            f"Attempted to map inputs that were not found in graph_def: [{', '.join(unknown)}]"
        )


def _element(key: str, value: Any) -> Any:
    if key.startswith("^") and isinstance(op := getattr(value, "op", value), Operation):
        return op
    return convert_to_tensor(value)
