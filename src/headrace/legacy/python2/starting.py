"""Gives each process under `headrace run` its language and its loader, as it starts."""

from __future__ import annotations

import atexit
import os
import sys

from headrace.legacy import loader
from headrace.legacy.command_line import split
from headrace.legacy.own_code import is_own_path

# The language of the last of the user's scripts to start, and whether a flag gave it.
LANGUAGE_VARIABLE = "HEADRACE_PYTHON"
GIVEN_2, GIVEN_3, FOUND_2, FOUND_3 = "2", "3", "found-2", "found-3"
# Says that the language is this very process's, and so is not passed on.
SETTLED_VARIABLE = "HEADRACE_PYTHON_SETTLED"

_STARTER = "__import__('headrace.legacy.main', fromlist=['main']).main()"
_PACKED = (".egg", ".pex", ".pyc", ".pyz", ".whl", ".zip")  # which Python runs too


def is_python2(language: str) -> bool:
    return language in (GIVEN_2, FOUND_2)


def announce(reason: object) -> None:
    print(f"headrace: running as Python 2, since {reason} (--python3 overrides)", file=sys.stderr)


def prepare(program: list[str], language: str, repairs: bool) -> list[str]:
    """Set the environment for a program, and give what follows the interpreter's flags."""
    os.environ[LANGUAGE_VARIABLE], os.environ[SETTLED_VARIABLE] = language, "1"
    if is_python2(language):
        # A set of strings had one order in every run, and programs number their vocabulary by it.
        os.environ.setdefault("PYTHONHASHSEED", "0")
    elif not repairs or not _may_be_own(program):
        return program
    first = program[0] if program else ""
    is_script = os.access(first, os.R_OK) and os.path.isfile(first) and not first.endswith(_PACKED)
    return ["-c", _STARTER, *program] if is_script or first == "-c" else program


def start(repairs: bool) -> None:
    language = os.environ.get(LANGUAGE_VARIABLE, FOUND_3)
    flags, program = split(sys.orig_argv[1:])
    if SETTLED_VARIABLE not in os.environ and _may_be_own(program):
        own = GIVEN_3 if language == GIVEN_3 else _choose_for_child(program, language)
        if own:
            language, started = own, prepare(program, own, repairs)
            if (is_python2(language) or started != program) and os.name == "posix":
                os.execv(sys.executable, [sys.executable, *flags, *started])
    os.environ.pop(SETTLED_VARIABLE, None)
    if repairs or is_python2(language):
        loader.install(is_python2(language), repairs)
    if language == FOUND_3:
        atexit.register(_explain_failure)


def _may_be_own(program: list[str]) -> bool:
    """Any other process, such as a pool's worker, serves its parent, in its parent's language."""
    match program:
        case ["-c", text, *_]:
            return not text.startswith("from multiprocessing.")
        case ["-m", module, *_]:
            return module != "headrace"
        case [path, *_]:
            return is_own_path(path)
    return False


def _choose_for_child(program: list[str], parent: str) -> str | None:
    from headrace.legacy.python2.choice import ConflictError, Program

    child = Program.named_by(program)
    if child is None:
        return None
    if parent == GIVEN_2:
        return FOUND_3 if child.why_python3() else GIVEN_2
    try:
        # A Python 3 that runs a script with its own interpreter pays no heed to the shebang.
        reason = child.why_python2(heeds_shebang=parent == FOUND_2)
    except ConflictError as error:
        print(f"headrace: {error}", file=sys.stderr, flush=True)
        os._exit(2)  # Python takes an exception at this point for its own failure to start
    if reason and parent != FOUND_2:
        announce(reason)
    elif not reason and parent == FOUND_2 and program[0] != "-c" and not child.why_python3():
        name = program[1] if program[0] == "-m" else program[0]
        print(
            f"headrace: running the child {name} as Python 3, since nothing in it needs Python 2 "
            "(--python2 overrides)",
            file=sys.stderr,
        )
    return FOUND_2 if reason else FOUND_3


def _explain_failure() -> None:
    error = getattr(sys, "last_value", None)  # what ended the program, once it is shown
    if isinstance(error, Exception):  # an import here would make Python forget a Ctrl-C
        from headrace.legacy.python2.hints import suggests_python2

        if suggests_python2(error):
            print(
                "headrace: that code may be Python 2, but the program ran as Python 3, since it "
                "was not sure to reach it. Before the script, give --python2 to convert the "
                "program, or --python3 to leave it as it is.",
                file=sys.stderr,
            )
