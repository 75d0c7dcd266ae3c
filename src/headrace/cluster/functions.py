"""Pickling the program's own functions, for a task that has never seen the program."""

from __future__ import annotations

import contextlib
import functools
import inspect
import io
import os
import site
import sys
import sysconfig
import threading
from collections.abc import Iterable, Iterator
from types import ModuleType
from typing import Any

import cloudpickle

_by_value_lock = threading.RLock()


class Pickler(cloudpickle.Pickler):
    """cloudpickle, and the program's parsed flags."""

    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        if kind.__module__ in ("absl.flags._flagvalues", "headrace.base.flags") and (
            kind.__name__ in ("FlagValues", "_ParsedOnFirstUse")
        ):
            return _flags_with, (_plain_values(value),)
        return super().reducer_override(value)


def parsed_flags() -> dict[str, Any]:
    """The values of the program's flags, if it has any."""
    flags = sys.modules.get("headrace.base.flags") or sys.modules.get("absl.flags")
    return _plain_values(flags.FLAGS) if flags else {}


def _plain_values(flags: Any) -> dict[str, Any]:
    import absl.flags

    own = {
        name for name in flags if not flags.find_module_defining_flag(name, "").startswith("absl")
    }
    try:
        return {name: getattr(flags, name) for name in own}
    except absl.flags.UnparsedFlagAccessError:
        return {name: flags[name].value for name in own}


def adopt_flags(values: dict[str, Any]) -> None:
    """Define the client's flags that this process lacks, for code that reads `tf.flags.FLAGS`."""
    if values:
        import absl.flags

        _define(absl.flags.FLAGS, values)


def _flags_with(values: dict[str, Any]) -> Any:
    import absl.flags

    flags = absl.flags.FlagValues()
    _define(flags, values)
    flags.mark_as_parsed()
    return flags


_ADOPTED = "A flag of a client's program."


def _define(flags: Any, values: dict[str, Any]) -> None:
    import absl.flags

    for name, value in values.items():
        if name not in flags:
            flags[name] = absl.flags.Flag(absl.flags.ArgumentParser(), None, name, None, _ADOPTED)
        if flags[name].help == _ADOPTED:
            flags[name].value = value


@functools.cache
def _installed_folders() -> tuple[str, ...]:
    headrace = os.path.dirname(os.path.dirname(__file__))
    folders = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return tuple(os.path.join(os.path.abspath(folder), "") for folder in [headrace, *folders])


def _is_the_programs(name: str, module: Any) -> bool:
    path = vars(module).get("__file__") if isinstance(module, ModuleType) else None
    return (
        isinstance(path, str)
        and path.endswith(".py")
        and module.__name__ == name != "__main__"
        and not os.path.abspath(path).startswith(_installed_folders())
        and "-packages" + os.sep not in path
    )


@contextlib.contextmanager
def own_modules_by_value() -> Iterator[None]:
    """Modules that are not installed, and so may be missing elsewhere, are pickled whole."""
    with _by_value_lock:
        already = cloudpickle.list_registry_pickle_by_value()
        own = [
            m for n, m in list(sys.modules.items()) if n not in already and _is_the_programs(n, m)
        ]
        for module in own:
            cloudpickle.register_pickle_by_value(module)
        try:
            yield
        finally:
            for module in own:
                cloudpickle.unregister_pickle_by_value(module)


def obstacle(values: Iterable[Any], error: Exception) -> str:
    """A sentence on which object, that one of `values` refers to, cannot be pickled."""
    culprit = next(filter(_fails, values), None)
    path, seen = [], {id(culprit)}
    while part := next((p for p in _parts(culprit) if id(p[1]) not in seen and _fails(p[1])), None):
        name, culprit = part
        path.append(name)
        seen.add(id(culprit))
    where = f"it refers to `{' -> '.join(path)}`, which" if path else "it"
    return f"{where} is a {type(culprit).__name__} ({error})."


def _fails(value: Any) -> bool:
    try:
        Pickler(io.BytesIO()).dump(value)
    except Exception:
        return True
    return False


def _parts(value: Any) -> list[tuple[str, Any]]:
    if inspect.ismethod(value):
        return [("self", value.__self__), (value.__name__, value.__func__)]
    if inspect.isfunction(value):
        used = inspect.getclosurevars(value)
        defaults = [("a default argument", default) for default in value.__defaults__ or ()]
        return [*used.nonlocals.items(), *used.globals.items(), *defaults]
    if isinstance(value, functools.partial):
        return [("func", value.func), ("args", value.args), *value.keywords.items()]
    if isinstance(value, list | tuple | dict):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return [(f"[{key!r}]", item) for key, item in items]
    is_ours = type(value).__module__.startswith("headrace.")
    return [] if is_ours else list(getattr(value, "__dict__", {}).items())
