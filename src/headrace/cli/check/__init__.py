"""`headrace check`: what a program needs that Headrace lacks, and what `run` would repair."""

import dataclasses
import json
import os
import sys
from collections import Counter
from collections.abc import Iterator

from headrace.base.escaping import one_line
from headrace.cli.check.findings import FAILING, Finding
from headrace.cli.check.sources import check_file
from headrace.legacy import alias

_SKIPPED_FOLDERS = {"__pycache__", "node_modules", "site-packages"}


def check(paths: list[str], as_json: bool) -> int:
    """The status is 1 if something is unsupported or unreadable, and 2 if there is no program."""
    files: list[str] = []
    for path in paths:
        found = list(_programs(path))
        if not found:
            reason = "holds no .py or .ipynb file" if os.path.isdir(path) else "does not exist"
            print(f"headrace check: {one_line(path)} {reason}.", file=sys.stderr)
            return 2
        files += found
    alias.install()
    files = list(dict.fromkeys(files))
    findings = [finding for path in files for finding in check_file(path)]
    counts = Counter(finding.kind for finding in findings)
    is_ok = FAILING.isdisjoint(counts)
    if as_json:
        rows = [dataclasses.asdict(finding) for finding in findings]
        print(json.dumps({"ok": is_ok, "files": len(files), "findings": rows}, indent=2))
    else:
        for finding in findings:
            print(_line(finding))
        totals = ", ".join(f"{count} {kind}" for kind, count in sorted(counts.items()))
        print(f"{len(files)} file{'s' * (len(files) != 1)}: {totals or 'nothing to report'}.")
    return 0 if is_ok else 1


def _programs(path: str) -> Iterator[str]:
    if os.path.isfile(path):
        yield path
    for folder, children, names in os.walk(path):
        children[:] = sorted(
            child
            for child in children
            if not child.startswith(".")
            and child not in _SKIPPED_FOLDERS
            and not os.path.exists(os.path.join(folder, child, "pyvenv.cfg"))
        )
        for name in sorted(names):
            if name.endswith((".py", ".ipynb")) and not name.startswith("."):
                yield os.path.normpath(os.path.join(folder, name))


def _line(finding: Finding) -> str:
    cell = "" if finding.cell is None else f"cell {finding.cell}:"
    return one_line(f"{finding.path}:{cell}{finding.line}: {finding.kind}: {finding.message}")
