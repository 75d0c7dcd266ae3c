"""Event files: their scalars, and what else they hold."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

from headrace.base import errors
from headrace.cli.inspect.showing import counted, print_table, printable
from headrace.formats import events, tensors


def _scalar(value: Any) -> float | None:
    if value.HasField("simple_value"):
        return value.simple_value
    is_scalar = value.HasField("tensor") and not value.tensor.tensor_shape.dim
    array = tensors.from_proto(value.tensor) if is_scalar else None
    return float(array) if array is not None and array.dtype.kind in "fiu" else None


def _for_json(number: float) -> float | str:
    return number if math.isfinite(number) else str(number)


def _described(tag: str, points: list[tuple[int, float]]) -> dict[str, Any]:
    values = [value for _, value in points if not math.isnan(value)] or [math.nan]
    figures = {"first": points[0][1], "last": points[-1][1], "min": min(values), "max": max(values)}
    return {
        "tag": tag,
        "count": len(points),
        "steps": [points[0][0], points[-1][0]],
        **{name: _for_json(figure) for name, figure in figures.items()},
    }


def examine(paths: Sequence[str]) -> dict[str, Any]:
    """After damage to a file, the events before it still count."""
    scalars: dict[str, list[tuple[int, float]]] = {}
    others: Counter[tuple[str, str]] = Counter()
    kinds: Counter[str] = Counter()
    faults = []
    for path in paths:
        try:
            for event in events.read_events(path):
                kinds[event.WhichOneof("what")] += 1
                for value in event.summary.value:
                    if (number := _scalar(value)) is None:
                        others[value.tag, value.WhichOneof("value") or "empty"] += 1
                    else:
                        scalars.setdefault(value.tag, []).append((event.step, number))
        except errors.DataLossError as error:
            faults.append(error.message)
    return {
        "kind": "events",
        "files": list(paths),
        "events": kinds.total(),
        "has_graph": bool(kinds["graph_def"] or kinds["meta_graph_def"]),
        "scalars": [_described(tag, points) for tag, points in sorted(scalars.items())],
        "others": [{"tag": t, "type": k, "count": n} for (t, k), n in sorted(others.items())],
        "errors": faults,
    }


def print_report(report: dict[str, Any]) -> None:
    graph = ", and a graph among them" * report["has_graph"]
    print(f"{printable(', '.join(report['files']))}: {counted(report['events'], 'event')}{graph}")
    figures = "first", "last", "min", "max"
    rows = (
        [
            s["tag"],
            s["count"],
            "{} to {}".format(*s["steps"]),
            *(f"{float(s[f]):.6g}" for f in figures),
        ]
        for s in report["scalars"]
    )
    print_table(["Scalar", "Count", "Steps", *map(str.capitalize, figures)], rows)
    print_table(["Summary", "Type", "Count"], (item.values() for item in report["others"]))
