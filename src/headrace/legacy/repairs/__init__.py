"""NumPy, SciPy and the standard library as they were in TensorFlow 1's time."""

import sys

from headrace.legacy.own_code import is_own_namespace

_reported: set[str] = set()


def report(name: str, repair: str) -> None:
    """Say, once in a process, what was repaired and where the program needed it."""
    if name in _reported:
        return
    advice = "" if _reported else " (--no-repairs turns repairs off)"
    _reported.add(name)
    frame = sys._getframe(1)
    while frame.f_back is not None and not is_own_namespace(frame.f_globals):
        frame = frame.f_back
    place = f"{frame.f_code.co_filename}:{frame.f_lineno}"
    print(f"headrace: {place}: repaired {name}: {repair}{advice}", file=sys.stderr)
