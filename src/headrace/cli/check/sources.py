"""Reads a script or a notebook, and has each of its uses judged."""

import json
import os
import re
import warnings
from collections.abc import Iterator

from headrace.cli.check import verdicts
from headrace.cli.check.findings import Finding, Kind
from headrace.cli.check.uses import UseFinder
from headrace.legacy.python2 import convert, detect
from headrace.legacy.python2.choice import ConflictError, Evidence, Program, Source, failures

_SHELL_OR_MAGIC = re.compile(r"^([ \t]*)(?:[\w, ]+=\s*)?[%!][a-zA-Z%./](?:.*\\\n)*.*", re.MULTILINE)
_HELP = re.compile(r"^()(?:\?+[\w.]+|[\w.]+\?+)[ \t]*$", re.MULTILINE)
_FOREIGN_CELL = re.compile(r"\s*%%(?!time|capture|prun)")
_Row = tuple[int, Kind, str, str]


def check_file(path: str) -> list[Finding]:
    try:
        with open(path, "rb") as file:
            content = file.read()
        parts = dict(_cells(content)) if path.endswith(".ipynb") else {None: detect.decode(content)}
    except OSError as error:
        return [Finding(path, None, 1, "unreadable", "", f"{error.strerror}.")]
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        return [Finding(path, None, 1, "unreadable", "", f"This is not a notebook: {error!r}.")]
    finder = UseFinder()  # a cell sees the imports of those before it
    defined: set[str] = set()
    findings = []
    for cell, text in parts.items():
        source = Source(os.path.abspath(path), text)
        language = _script_language(source) if cell is None else _cell_language(source, defined)
        rows = sorted([*language, *_check_text(text, path, finder)])
        findings += [Finding(path, cell, *row) for row in rows]
    return list(dict.fromkeys(findings))


def _cells(content: bytes) -> Iterator[tuple[int | None, str]]:
    notebook = json.loads(content)
    cells = notebook["cells"] if "cells" in notebook else notebook["worksheets"][0]["cells"]
    for number, cell in enumerate(cells, 1):
        text = detect.decode("".join(cell.get("source", cell.get("input", ""))))
        if cell["cell_type"] == "code" and not _FOREIGN_CELL.match(text):
            if detect.parse_as_python3(text, "") is None:
                text = _HELP.sub(_blank, _SHELL_OR_MAGIC.sub(_blank, text))
            yield number, text


def _blank(match: re.Match[str]) -> str:
    return match[1] + "pass" + "\n" * match[0].count("\n")


def _check_text(text: str, path: str, finder: UseFinder) -> Iterator[_Row]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = detect.parse_as_python3(text, path) or convert.parse(text, path)[0]
        uses = finder.find(tree)
    except (SyntaxError, ValueError, RecursionError) as error:
        reason = getattr(error, "msg", error)
        yield getattr(error, "lineno", None) or 1, "unreadable", "", f"{reason}."
        return
    for use in uses:
        for kind, name, message in verdicts.judge(use):
            is_guarded = kind == "unsupported" and use.is_guarded
            yield use.line, "guarded" if is_guarded else kind, name, message


def _script_language(script: Source) -> Iterator[_Row]:
    """What `run` decides when this file is the script."""

    def line_of(*found: Evidence) -> int:
        return next((evidence.line for evidence in found if evidence.path == script.path), 1)

    try:
        reason = Program(script, os.path.dirname(os.path.realpath(script.path))).why_python2()
    except ConflictError as error:
        yield line_of(error.old, error.new), "unsupported", "", f"`run` {error}"
        return
    if reason:
        yield line_of(reason), "python2", "", f"`run` converts it in memory, since {reason}."
    elif doubt := next(failures.possible(script.tree, set(detect.bound_names(script.tree))), None):
        advice = "As a script it runs as Python 3, so give --python2 if that line is reached."
        yield doubt[0], "guarded", "", f"It {doubt[1]}, which only Python 2 has. {advice}"


def _cell_language(cell: Source, defined: set[str]) -> Iterator[_Row]:
    """`defined` gathers the names of the cells so far."""
    defined.update(detect.bound_names(cell.tree))
    old = next(failures.possible(cell.tree, defined), None)
    if cell.old_syntax:
        old = cell.old_syntax.line, cell.old_syntax.fact
    if old:
        yield old[0], "unsupported", "", f"Python 2 ({old[1]}): export it, and use `headrace run`."
