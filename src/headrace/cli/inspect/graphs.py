"""Graphs, meta graphs and SavedModels: what goes in and out, and whether Headrace can run them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from headrace.base import dtypes, errors, files
from headrace.base.shapes import TensorShape
from headrace.cli.inspect.showing import counted, print_table, print_tensors, printable, shape_text
from headrace.formats import messages, protos
from headrace.graph import Graph, Operation, Tensor
from headrace.lib.train.saved_model import loader
from headrace.ops import importing
from headrace.runtime.planning.prune import prune

_PYTHON_CALLS = ("PyFunc", "PyFuncStateless")
#: The ops that nothing consumes, and that are yet no results: parts of the machinery.
_NOT_RESULTS = ("Const", "Exit", "History", "IsVariableInitialized", "VarIsInitializedOp")
_MOST_OUTPUTS = 20


def read(path: str) -> Any:
    """A `MetaGraphDef` or a `GraphDef`, whichever the file holds."""
    content, faults = files.read_bytes(path), []
    kinds = [(protos.GraphDef, "node"), (protos.MetaGraphDef, "graph_def")]
    for kind, field in kinds[:: -1 if ".meta" in path else 1]:
        try:
            message = messages.parse(content, kind, field)
            nodes = getattr(message, "graph_def", message).node
            if nodes and all(node.name and node.op.isidentifier() for node in nodes):
                return message
            faults.append("it has no sound nodes")
        except ValueError as error:
            faults.append(str(error))
    raise errors.DataLossError.of(f"Cannot read {path} as a graph: {faults[0]}.")


def _tensor(name: str, tensor: Tensor, shape: Any) -> dict[str, Any]:
    dtype = tensor.op.attrs["dtype"] if tensor.op.type == "VarHandleOp" else tensor.dtype
    return {"name": name, "dtype": dtype.base_dtype.name, "shape": shape and list(shape)}


class _Imported:
    def __init__(self, message: Any) -> None:
        is_meta = isinstance(message, protos.MetaGraphDef)
        self.graph_def, self.graph = message.graph_def if is_meta else message, Graph()
        self.importer, self.errors = importing.Importer(self.graph), []
        try:
            self.importer.add(
                self.graph_def, message.meta_info_def.stripped_op_list.op if is_meta else ()
            )
        except (errors.OpError, LookupError, TypeError, ValueError) as error:
            self.errors.append(f"The graph cannot be imported: {error}")
        self.lacking = importing.lacking(self.graph)
        for op in self.graph.get_operations():
            if op.type in _PYTHON_CALLS:
                self.lacking.setdefault(f"{op.type} (its function is not in the file)", []).append(
                    op
                )

    def of_type(self, *types: str) -> list[dict[str, Any]]:
        ops = [op for op in self.graph.get_operations() if op.type in types]
        return [_tensor(op.outputs[0].name, op.outputs[0], op.attrs["shape"]) for op in ops]

    def outputs(self) -> list[dict[str, Any]]:
        used = {text.lstrip("^").partition(":")[0] for n in self.graph_def.node for text in n.input}
        names = {node.name for node in self.graph_def.node} - used
        ends = [op for op in self.graph.get_operations() if op.name in names and op.outputs]
        kept = [op.outputs[0] for op in ends if _is_result(op)]
        return [_tensor(tensor.name, tensor, tensor.dims) for tensor in kept]

    def lacking_for(self, outputs: Sequence[str], inputs: Sequence[str]) -> list[str]:
        """What stands in the way of computing those from these."""
        fetched, fed = (
            [self.importer.element(name) for name in side] for side in (outputs, inputs)
        )
        tensors = [item for item in fetched if isinstance(item, Tensor)]
        targets = [item for item in fetched if isinstance(item, Operation)]
        needed = set(prune(tensors, targets, {item for item in fed if isinstance(item, Tensor)}))
        return [what for what, ops in self.lacking.items() if needed.intersection(ops)]

    def summary(self) -> dict[str, Any]:
        unsupported = [
            {"op": what, "nodes": [op.name for op in ops]} for what, ops in self.lacking.items()
        ]
        return {
            "nodes": len(self.graph_def.node),
            "functions": len(self.graph_def.library.function),
            "unsupported": unsupported,
            "can_run": not unsupported and not self.errors,
            "errors": self.errors,
        }


def _is_result(op: Operation) -> bool:
    scopes = op.name.split("/")[:-1]
    is_machinery = any(
        scope.rstrip("_0123456789") in ("gradients", "save", "Read") for scope in scopes
    )
    is_read = (
        op.type == "Identity" and op.inputs[0].op.type == "VariableV2" and op.name.endswith("/read")
    )
    is_plain = (
        op.region is None
        and not op.definition.writes
        and op.type not in _NOT_RESULTS
        and not op.name.endswith("/pred_id")
    )
    return is_plain and not is_machinery and not is_read and not op.type.startswith("Placeholder")


def examine(path: str) -> dict[str, Any]:
    message = read(path)
    imported, is_meta = _Imported(message), isinstance(message, protos.MetaGraphDef)
    inputs = imported.of_type("Placeholder", "PlaceholderWithDefault")
    return {
        "kind": "meta_graph" if is_meta else "graph",
        "path": path,
        "inputs": [
            item for item in inputs if not item["name"].endswith(("/filename:0", "/Const:0"))
        ],
        "outputs": imported.outputs(),
        "variables": imported.of_type("VariableV2", "VarHandleOp"),
        "collections": sorted(message.collection_def) if is_meta else [],
        **imported.summary(),
    }


def _tensor_names(info: Any) -> list[str]:
    parts = info.coo_sparse
    sparse = [parts.values_tensor_name, parts.indices_tensor_name, parts.dense_shape_tensor_name]
    return sparse if info.HasField("coo_sparse") else [info.name]


def _signature(imported: _Imported, signature: Any) -> dict[str, Any]:
    report: dict[str, Any] = {"method": signature.method_name}
    for side in ("inputs", "outputs"):
        report[side] = [
            {
                "key": key,
                "name": _tensor_names(info)[0],
                "dtype": dtypes.as_dtype(info.dtype).base_dtype.name if info.dtype else None,
                "shape": (shape := TensorShape(info.tensor_shape).as_tuple()) and list(shape),
            }
            for key, info in sorted(getattr(signature, side).items())
        ]
    sides = signature.outputs.values(), signature.inputs.values()
    try:
        needs = imported.lacking_for(
            *([n for i in side for n in _tensor_names(i)] for side in sides)
        )
    except KeyError as error:
        needs = [f"the tensor {error}, which the graph lacks"]
    return report | {"needs": needs, "can_run": not needs and not imported.errors}


def examine_saved_model(folder: str) -> dict[str, Any]:
    try:
        model = loader.parse_saved_model(folder)
    except OSError as error:
        raise errors.DataLossError.of(str(error)) from None
    graphs = []
    for meta_graph in model.meta_graphs:
        imported, listed = _Imported(meta_graph), sorted(meta_graph.signature_def.items())
        signatures = {key: _signature(imported, signature) for key, signature in listed}
        graphs.append(
            {
                "tags": list(meta_graph.meta_info_def.tags),
                "signatures": signatures,
                "assets": [asset.filename for asset in loader.assets_of(meta_graph)],
                "has_variables": meta_graph.HasField("saver_def"),
                **imported.summary(),
            }
        )
    return {"kind": "saved_model", "path": folder, "graphs": graphs}


def _print_verdict(report: dict[str, Any]) -> None:
    rows = ([item["op"], len(item["nodes"]), item["nodes"][0]] for item in report["unsupported"])
    print_table(["Cannot run", "Nodes", "First"], rows)
    if report["can_run"]:
        print("\nHeadrace can run all of this graph.")
    elif not report["errors"]:
        print("\nHeadrace can run whatever does not need those ops.")


def print_report(report: dict[str, Any]) -> None:
    kind = report["kind"].replace("_", " ")
    print(f"{printable(report['path'])}: a {kind} of {counted(report['nodes'], 'node')}")
    print_tensors("Input", report["inputs"])
    print_tensors("Output", report["outputs"][:_MOST_OUTPUTS])
    if more := len(report["outputs"][_MOST_OUTPUTS:]):
        print(f" and {more:,} more, which --json lists")
    print_tensors("Variable", report["variables"])
    if report["collections"]:
        print(f"\nCollections: {printable(', '.join(report['collections']))}")
    _print_verdict(report)


def print_saved_graph(graph: dict[str, Any]) -> None:
    print(f"\nTags {printable(', '.join(graph['tags']))}: {counted(graph['nodes'], 'node')}")
    for key, signature in graph["signatures"].items():
        needs = f", which needs {', '.join(signature['needs'])}" if signature["needs"] else ""
        print("\n" + printable(f"Signature {key} ({signature['method']}){needs}"))
        rows = (
            [side[:-1], t["key"], t["name"], t["dtype"], shape_text(t["shape"])]
            for side in ("inputs", "outputs")
            for t in signature[side]
        )
        print_table(["", "Key", "Tensor", "Type", "Shape"], rows)
    if graph["assets"]:
        print(f"\nAssets: {printable(', '.join(graph['assets']))}")
    _print_verdict(graph)
