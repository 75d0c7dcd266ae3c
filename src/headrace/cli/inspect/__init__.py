"""`headrace inspect`: what a file holds. Each kind of file has a module here."""

from __future__ import annotations

import json
import sys
from collections.abc import Sequence

from headrace.base import errors, files
from headrace.cli.inspect import records


def _expanded(path: str) -> list[str]:
    if files.is_directory(path):
        raise errors.InvalidArgumentError.of(
            f"{path} is a folder. Name the files in it, as in {path.rstrip('/')}/*.tfrecord."
        )
    if matches := [path] if files.exists(path) else files.glob(path):
        return matches
    raise errors.NotFoundError.of(f"No file matches {path}.")


def show(paths: Sequence[str], batch_size: int | None, as_json: bool) -> int:
    """Print a report, and give the exit status."""
    try:
        report = records.examine([match for path in paths for match in _expanded(path)], batch_size)
    except errors.OpError as error:
        print(f"headrace inspect: {error.message}", file=sys.stderr)
        return 1
    if as_json:
        print(json.dumps(report, indent=2))
    elif report["records"] or not report["errors"]:
        records.print_report(report)
    for message in report["errors"]:
        print(f"headrace inspect: {message}", file=sys.stderr)
    return 1 if report["errors"] else 0
