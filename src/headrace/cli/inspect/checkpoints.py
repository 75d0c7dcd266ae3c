"""Checkpoints: their variables, and whether all of them can be read."""

from __future__ import annotations

import math
from typing import Any

from headrace.base import errors, files
from headrace.cli.inspect import graphs
from headrace.cli.inspect.showing import counted, print_tensors, printable
from headrace.formats import checkpoint
from headrace.lib.train.saving.management import meta_graph_filename


def variables_of(prefix: str) -> dict[str, Any]:
    """Reads every value, to check it."""
    reader, variables, faults = checkpoint.open_reader(prefix), [], []
    for name in reader.names():
        shape = reader.shape(name)
        variables.append({"name": name, "dtype": reader.dtype(name).name, "shape": list(shape)})
        try:
            reader.verify(name, [0] * len(shape), shape)
        except errors.OpError as error:
            faults.append(error.message)
    return {
        "format": "V2" if isinstance(reader, checkpoint.BundleReader) else "V1",
        "variables": variables,
        "parameters": sum(math.prod(reader.shape(name)) for name in reader.names()),
        "errors": faults[:1]
        + [f"{counted(len(faults) - 1, 'more variable')} cannot be read."] * (len(faults) > 1),
    }


def examine(prefix: str) -> dict[str, Any]:
    report = {"kind": "checkpoint", "path": prefix, **variables_of(prefix), "graph": None}
    if files.exists(meta := meta_graph_filename(prefix)):
        try:
            report["graph"] = graphs.examine(meta)
        except errors.OpError as error:
            report["errors"].append(error.message)
    graph = report["graph"] or {"can_run": True, "errors": []}
    report["errors"] += graph["errors"]
    return report | {"can_run": graph["can_run"] and not report["errors"]}


def print_variables(report: dict[str, Any]) -> None:
    print_tensors("Variable", report["variables"])
    count = counted(len(report["variables"]), "variable")
    print(f"\n{count}, with {counted(report['parameters'], 'value')}.")


def print_report(report: dict[str, Any]) -> None:
    print(f"{printable(report['path'])}: a {report['format']} checkpoint")
    print_variables(report)
    if not report["errors"]:
        print("Headrace can restore it.")
    if report["graph"]:
        print()
        graphs.print_report(report["graph"] | {"variables": []})
