"""Says why a name is missing: Headrace lacks it, or TensorFlow 1.15 never had it."""

import functools
from collections.abc import Iterable
from pathlib import Path

from headrace.base import suggestions

# Written by tools/list_tensorflow_names.py.
_NAMES_FILE = Path(__file__).with_name("_tensorflow_names.txt")
_MOST_SUGGESTIONS = 3


def missing_attribute(module: str, name: str, present: Iterable[str]) -> AttributeError:
    opening, names = f"module {module!r} has no attribute {name!r}.", list(present)
    message = suggestions.Hinted(opening, lambda: " " + explain(module, name, names))
    # With these set, Python adds no second suggestion of its own.
    return AttributeError(message, name=name, obj=None)


def explain(module: str, name: str, present: Iterable[str] = ()) -> str:
    """Whether 1.15 has ``module.name``, and the nearest names; ``present`` are Headrace's."""
    module = _without_compat_v1(module)
    listed = _tensorflow_names()
    public = listed.get(module, frozenset())
    if name in public:
        return f"TensorFlow 1.15 has {module}.{name}, but Headrace does not implement it."
    candidates = {other for other in (*public, *present) if not other.startswith("_")} - {name}
    nearest = [
        f"{module}.{other}"
        for other in suggestions.nearest(name, candidates, _MOST_SUGGESTIONS, cutoff=0.7)
    ]
    if not public:  # the list has no record of what is inside internal modules
        verdict = "Headrace implements only part of this module."
    elif _is_internal(module):
        verdict = "TensorFlow 1.15 has no module of that name either."
    else:
        verdict = "TensorFlow 1.15 has no such name either."
        homes = [home for home, names in listed.items() if name in names and not _is_internal(home)]
        homes.sort(key=lambda home: (".contrib" in home, home.count("."), home))
        nearest += [f"{home}.{name}" for home in homes[:2]]
    return f"{verdict} Nearest names: {', '.join(nearest)}." if nearest else verdict


def _is_internal(module: str) -> bool:
    return not {"python", "core", "tools"}.isdisjoint(module.split("."))


def _without_compat_v1(module: str) -> str:
    while (module + ".").startswith("tensorflow.compat.v1."):
        module = module.replace(".compat.v1", "", 1)
    return module


@functools.cache
def _tensorflow_names() -> dict[str, frozenset[str]]:
    lines = _NAMES_FILE.read_text("utf-8").splitlines()
    rows = (line.split() for line in lines if not line.startswith("#"))
    return {module: frozenset(names) for module, *names in rows}
