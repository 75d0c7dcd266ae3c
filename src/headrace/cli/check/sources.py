"""Reads a script or a notebook, and has each of its uses judged."""

import ast
import json
import re
import warnings
from collections.abc import Iterator

from headrace.cli.check import verdicts
from headrace.cli.check.findings import Finding, Kind
from headrace.cli.check.uses import UseFinder
from headrace.legacy.python2 import convert, detect

_SHELL_OR_MAGIC = re.compile(r"^([ \t]*)(?:[\w, ]+=\s*)?[%!][a-zA-Z%./](?:.*\\\n)*.*", re.MULTILINE)
_HELP = re.compile(r"^()(?:\?+[\w.]+|[\w.]+\?+)[ \t]*$", re.MULTILINE)
_FOREIGN_CELL = re.compile(r"\s*%%(?!time|capture|prun)")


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
    findings = [
        Finding(path, cell, *row)
        for cell, text in parts.items()
        for row in sorted(_check_text(text, path, finder, is_cell=cell is not None))
    ]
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


def _check_text(
    text: str, path: str, finder: UseFinder, is_cell: bool
) -> Iterator[tuple[int, Kind, str, str]]:
    old: tuple[int, str] | None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                tree = ast.parse(text, path)
            except SyntaxError as error:
                tree, old = convert.parse(text, path)[0], (error.lineno or 1, "has its syntax")
            else:
                old = _old_names(tree, text)
        uses = finder.find(tree)
    except (SyntaxError, ValueError, RecursionError) as error:
        reason = getattr(error, "msg", error)
        yield getattr(error, "lineno", None) or 1, "unreadable", "", f"{reason}."
        return
    if old and is_cell:
        yield old[0], "unsupported", "", f"Python 2 ({old[1]}): export it, and use `headrace run`."
    elif old:
        yield old[0], "python2", "", f"Python 2, since it {old[1]}; `run` converts it in memory."
    for use in uses:
        for kind, name, message in verdicts.judge(use):
            is_guarded = kind == "unsupported" and use.is_guarded
            yield use.line, "guarded" if is_guarded else kind, name, message


def _old_names(tree: ast.Module, text: str) -> tuple[int, str] | None:
    if detect.python3_evidence(tree) is not None:
        return None
    defined = set(detect.bound_names(tree))
    return detect.certain_python2(tree) or detect.likely_python2(tree, text, defined)
