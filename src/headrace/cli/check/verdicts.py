"""Judges one use of a name, by asking Headrace's own modules and tables."""

import difflib
import functools
import importlib
import inspect
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from headrace.cli.check.findings import Kind
from headrace.cli.check.uses import Use
from headrace.legacy import views
from headrace.legacy.repairs import methods, table

_Verdict = tuple[Kind, str, str]
# Other classes still have these three.
_OLD_METHODS = {*table.METHODS, *table.COMPILED_METHODS} - {"ptp", "newbyteorder", "getchildren"}
# These exist only to say so when they are called.
_EAGER = {"enable_eager_execution", "enable_v2_behavior"}


def judge(use: Use) -> Iterator[_Verdict]:
    package = use.name.partition(".")[0]
    if package in ("tensorflow", "tensorflow_core"):
        yield from _judge_tensorflow(use)
    elif package in table.PACKAGES:
        yield from _judge_library(use)
    elif not package and use.name[1:] in _OLD_METHODS:
        yield "repaired", use.name[1:], f"{use.name}(): {methods.describe(use.name[1:])}."


def _judge_tensorflow(use: Use) -> Iterator[_Verdict]:
    found, name, reason = _look_up(use.name)
    if reason:
        yield "unsupported", name, f"{name}. {reason}".rstrip()
    elif name.rpartition(".")[2] in _EAGER:
        yield "unsupported", name, f"{name}. Headrace runs graphs only: use a tf.Session."
    elif use.keywords and (known := _keywords(found)) is not None:
        for keyword in sorted(set(use.keywords) - known):
            nearest = difflib.get_close_matches(keyword, known, 2)
            advice = f" Nearest: {', '.join(nearest)}." if nearest else ""
            yield "unsupported", name, f"{name} takes no argument {keyword!r}.{advice}"


@functools.cache
def _look_up(name: str) -> tuple[Any, str, str]:
    """The object, the name as far as it was followed, and the reason if that is missing."""
    found, (_, *parts) = importlib.import_module("tensorflow"), name.split(".")
    path = "tensorflow"
    for part in parts:
        if not isinstance(found, ModuleType | type):  # such as FLAGS, which the program fills
            return None, path, ""
        path += f".{part}"
        try:
            found = getattr(found, part)
        except (AttributeError, ImportError, NotImplementedError) as error:
            before, marker, explained = str(error).partition(f"attribute {part!r}")
            return None, path, explained.lstrip(". ") or _nearest(part, found) if marker else before
    return found, path, ""


def _nearest(name: str, owner: Any) -> str:
    nearest = difflib.get_close_matches(name, dir(owner), 3)
    return "Headrace has no such name." + f" Nearest names: {', '.join(nearest)}." * bool(nearest)


def _keywords(function: Any) -> set[str] | None:
    """Those that it takes, or None if that cannot be told."""
    if fields := getattr(getattr(function, "DESCRIPTOR", None), "fields_by_name", None):
        return set(fields)
    called = function.__init__ if inspect.isclass(function) else function
    try:
        parameters = inspect.signature(function if called is object.__init__ else called).parameters
    except (TypeError, ValueError):
        return None
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return None
    return set(parameters)


def _judge_library(use: Use) -> Iterator[_Verdict]:
    parts = use.name.split(".")
    for end in range(len(parts), 0, -1):
        name = ".".join(parts[:end])
        if name in table.REMOVED:
            yield "repaired", name, f"{name}: {table.describe(name)}."
            return
        if name in table.MOVED and not views.is_still_there(name):
            yield _judge_moved(name, parts[end : end + 1])
            return
    if use.name == "numpy.fromstring" and "sep" not in use.keywords:
        yield "repaired", use.name, f"{use.name}: binary mode was removed; using numpy.frombuffer."
    elif use.name == "numpy.reshape" and "newshape" in use.keywords:
        yield "repaired", use.name, f"{use.name}: newshape= was removed; passing it by position."


def _judge_moved(module: str, inside: list[str]) -> _Verdict:
    target, name = table.MOVED[module], ".".join([module, *inside])
    if inside and target.startswith("headrace."):
        stand_in = importlib.import_module(target)
        if not hasattr(stand_in, inside[0]):
            return "unsupported", name, f"{name} was removed. {_nearest(inside[0], stand_in)}"
    return "repaired", name, f"{name}: {table.describe(module)}."
