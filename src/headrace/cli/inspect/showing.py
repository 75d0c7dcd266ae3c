"""Printing reports. What a file holds is always shown as text."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text


def printable(text: str) -> str:
    return text if text.isprintable() else repr(text)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def shape_text(shape: Sequence[int | None] | None) -> str:
    return "unknown" if shape is None else str(list(shape)).replace("None", "?")


def print_table(headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Prints nothing for no rows."""
    table = Table(*headings, box=None)
    for row in rows:
        table.add_row(*(Text(printable(str(cell))) for cell in row))
    if table.rows:
        print()
        Console(highlight=False, markup=False, width=10_000).print(table)


def print_tensors(heading: str, tensors: Sequence[dict[str, Any]]) -> None:
    rows = ([t["name"], t["dtype"], shape_text(t["shape"])] for t in tensors)
    print_table([heading, "Type", "Shape"], rows)
