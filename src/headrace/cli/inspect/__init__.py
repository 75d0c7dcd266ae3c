"""`headrace inspect`: what a file holds. Each kind of file has a module here."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from headrace.base import errors
from headrace.cli.inspect import checkpoints, events, graphs, kinds, records, saved_models

_MODULES: dict[str, Any] = {
    "checkpoint": checkpoints, "events": events, "graph": graphs, "meta_graph": graphs,
    "records": records, "saved_model": saved_models,
}  # fmt: skip


def _reports(paths: Sequence[str], batch_size: int | None) -> Iterator[dict[str, Any]]:
    """All record files count as one data set, and all event files as one run."""
    found = [item for path in paths for item in kinds.recognise(path)]
    together = {kind: [path for k, path in found if k == kind] for kind in ("records", "events")}
    if batch_size and not together["records"]:
        raise errors.InvalidArgumentError.of("--batch-size is only for record files.")
    for kind, path in dict.fromkeys(found):
        if kind not in together:
            yield _MODULES[kind].examine(path)
    if together["events"]:
        yield events.examine(together["events"])
    if together["records"]:
        yield records.examine(together["records"], batch_size)


def show(paths: Sequence[str], batch_size: int | None, as_json: bool) -> int:
    """Print a report on each thing, and give the exit status. In JSON, several make a list."""
    try:
        reports = list(_reports(paths, batch_size))
    except errors.OpError as error:
        print(f"headrace inspect: {error.message}", file=sys.stderr)
        return 1
    if as_json:
        print(json.dumps(reports if reports[1:] else reports[0], indent=2))
    for number, report in enumerate(reports):
        if not as_json and (report.get("records", True) or not report["errors"]):
            print(end="\n" * bool(number))
            _MODULES[report["kind"]].print_report(report)
        for message in report["errors"]:
            print(f"headrace inspect: {message}", file=sys.stderr)
    return 1 if any(report["errors"] for report in reports) else 0
