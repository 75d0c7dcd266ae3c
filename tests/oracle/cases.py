"""Declaring cases, and loading the files that hold them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Optional, Union

from oracle.inputs import as_input, reseed

CASES = Path(__file__).resolve().parent.parent / "cases"

# How much of an input's shape its placeholder is told.
FORMS = {
    "known": lambda shape: list(shape),
    "batch": lambda shape: [None if axis == 0 else size for axis, size in enumerate(shape)],
    "dims": lambda shape: [None] * len(shape),
    "rank": lambda shape: None,
}


@dataclass(frozen=True)
class Case:
    name: str
    function: Callable
    inputs: list
    is_freeform: bool = False
    order: Optional[int] = None
    runs: int = 1
    names: bool = True
    fed_as: str = "known"
    raises: Union[bool, str] = False
    values: bool = True
    rtol: Optional[float] = None
    atol: Optional[float] = None


_declared = {}


def case(name, *arguments, **options):
    """Declares `case(name, function, *inputs)`; with no function, it is a decorator."""
    if not arguments or not callable(arguments[0]):
        return lambda function: case(name, function, *arguments, **options)
    if name in _declared:
        raise ValueError(f"Two cases are named {name!r}")
    function, *inputs = arguments
    declared = Case(name, function, [as_input(value) for value in inputs], **options)
    if declared.fed_as not in FORMS or declared.runs < 1:
        raise ValueError(f"{name}: fed_as is one of {list(FORMS)}, and runs is at least 1")
    _declared[name] = declared
    reseed(name)
    return function


def freeform(name, *arguments, raises=False, values=True, rtol=None, atol=None):
    """Declares a case that manages its own sessions and returns plain values."""
    return case(
        name, *arguments, is_freeform=True, raises=raises, values=values, rtol=rtol, atol=atol
    )


def families():
    return sorted(path.stem for path in CASES.glob("[!_]*.py"))


def load(family):
    """The cases of a family, by name."""
    _declared.clear()
    reseed(family)
    path = CASES / f"{family}.py"
    exec(compile(path.read_bytes(), str(path), "exec"), {"__name__": family, "__file__": str(path)})
    if not _declared:
        raise ValueError(f"{path.name} declares no case")
    return dict(_declared)
