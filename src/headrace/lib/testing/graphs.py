"""Comparing protocol buffers, and graphs in that form."""

from __future__ import annotations

import copy
import difflib
import re
from collections.abc import Mapping
from typing import Any

from headrace.formats import protos

_RANDOM_NAMES = {
    "checkpoint_v2": re.compile(rb"_temp_[0-9a-f]{32}/part"),
    "hash_table_shared_name": re.compile(rb"hash_table_[0-9a-f-]{36}"),
}


def assert_same_proto(expected: Any, actual: Any, msg: Any = None) -> None:
    """AssertionError, with a diff of their text, if the messages differ."""
    wanted, found = str(expected).splitlines(), str(actual).splitlines()
    if expected != actual and wanted != found:  # the text also makes NaN equal to itself
        diff = difflib.unified_diff(wanted, found, "expected", "actual", lineterm="")
        raise AssertionError("\n".join(["The messages differ:", *diff, str(msg or "")]))


def assert_equal_graph_def(
    actual: Any, expected: Any, checkpoint_v2: bool = False, hash_table_shared_name: bool = False
) -> None:
    """The same nodes, whatever their order or that of control inputs. Versions may differ.

    The options overlook the random names that sharded savers and hash tables are given.
    """
    options = {"checkpoint_v2": checkpoint_v2, "hash_table_shared_name": hash_table_shared_name}
    overlooked = [pattern for name, pattern in _RANDOM_NAMES.items() if options[name]]
    assert_same_proto(_normalised(expected, overlooked), _normalised(actual, overlooked))


def _normalised(graph_def: Any, overlooked: list[re.Pattern[bytes]]) -> Any:
    if not isinstance(graph_def, protos.GraphDef):
        raise TypeError(f"Expected a tf.GraphDef, got {type(graph_def).__name__}")
    nodes = sorted(map(copy.deepcopy, graph_def.node), key=lambda node: node.name)
    for node in nodes:
        controls = sorted(name for name in node.input if name.startswith("^"))
        node.input[:] = [name for name in node.input if name not in controls] + controls
        for pattern in overlooked:
            for value in node.attr.values():
                if value.HasField("s"):
                    value.s = pattern.sub(b"", value.s)
                elif value.tensor.string_val:
                    strings = value.tensor.string_val
                    strings[:] = [pattern.sub(b"", text) for text in strings]
    functions = sorted(graph_def.library.function, key=lambda function: function.signature.name)
    return protos.GraphDef(node=nodes, library={"function": functions})


def get_node_def_from_graph(node_name: str, graph_def: Any) -> Any:
    return next((node for node in graph_def.node if node.name == node_name), None)


def assert_ops_in_graph(expected_ops: Mapping[str, str], graph: Any) -> dict[str, Any]:
    """The nodes of those names; ValueError unless each exists and has the given type."""
    found = {node.name: node for node in graph.as_graph_def().node if node.name in expected_ops}
    types = {name: node.op for name, node in found.items()}
    if types != dict(expected_ops):
        raise ValueError(f"Expected the ops {dict(expected_ops)}, but the graph has {types}.")
    return found
