"""SavedModels: their graphs, variables and assets together."""

from __future__ import annotations

import os
from typing import Any

from headrace.base import errors, files
from headrace.cli.inspect import checkpoints, graphs
from headrace.cli.inspect.showing import printable
from headrace.lib.train.saved_model.builder import variables_prefix
from headrace.lib.train.saved_model.constants import ASSETS_DIRECTORY


def examine(folder: str) -> dict[str, Any]:
    report = graphs.examine_saved_model(folder)
    report.update(variables=[], parameters=0, errors=[])
    if any(graph["has_variables"] for graph in report["graphs"]):
        try:
            report |= checkpoints.variables_of(variables_prefix(folder))
        except errors.OpError as error:
            report["errors"].append(error.message)
    for graph in report["graphs"]:
        assets = (os.path.join(folder, ASSETS_DIRECTORY, name) for name in graph["assets"])
        report["errors"] += graph["errors"]
        report["errors"] += [f"The asset {p} is missing." for p in assets if not files.exists(p)]
    parts = [part for graph in report["graphs"] for part in graph["signatures"].values() or [graph]]
    return report | {"can_run": not report["errors"] and all(part["can_run"] for part in parts)}


def print_report(report: dict[str, Any]) -> None:
    print(f"{printable(report['path'])}: a SavedModel")
    checkpoints.print_variables(report)
    for graph in report["graphs"]:
        graphs.print_saved_graph(graph)
