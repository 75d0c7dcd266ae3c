"""Writes docs/compatibility.md from the code: python tools/write_compatibility.py"""

import importlib
import textwrap
from pathlib import Path

import headrace
from headrace.legacy.repairs import table
from headrace.tf._missing import _is_internal, _tensorflow_names

PAGE = Path(__file__).parents[1] / "docs" / "compatibility.md"
INTRODUCTION = """# Compatibility

`tools/write_compatibility.py` writes this page from the code. `headrace check PATH` says what one
program lacks, and [Differences](differences.md) lists what behaves otherwise than in TensorFlow.
"""


def wrapped(names):
    return textwrap.fill(", ".join(f"`{name}`" for name in sorted(names)) + ".", 100)


def short(module):
    return "tf" + module.removeprefix("tensorflow")


def page():
    headrace.install()
    rows, absent = [], []
    for name, wanted in sorted(_tensorflow_names().items()):
        is_old_or_new = ".compat." in name or name.endswith(".raw_ops")
        if _is_internal(name) or is_old_or_new or name.startswith(tuple(f"{a}." for a in absent)):
            continue
        try:
            module = importlib.import_module(name)
        except ImportError:
            absent.append(name)
            continue
        if wanted and name.count(".") < 3:
            count = sum(hasattr(module, item) for item in wanted)
            rows.append(f"| `{short(name)}` | {count} | {len(wanted)} |")
    repaired = [*table.REMOVED, *table.MOVED]
    methods = table.METHODS | table.COMPILED_METHODS
    repaired += [f"{kind}.{method}" for method, (_, kind) in methods.items()]
    return "\n".join(
        [
            INTRODUCTION,
            "## Public names\n\n| Module | Implemented | In 1.15.5 |\n|---|--:|--:|",
            *rows,
            "\n## Modules that are absent\n",
            wrapped(short(name) for name in absent if name.count(".") < 3),
            "\n## Removed library names that `headrace run` restores\n",
            wrapped(repaired),
            "\n## Library functions that take their old arguments again\n",
            wrapped(table.CHANGED) + "\n",
        ]
    )


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
