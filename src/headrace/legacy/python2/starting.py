"""Gives each process under `headrace run` its language. Every one loads this as it starts."""

from __future__ import annotations

import atexit
import os
import sys

from headrace.legacy.command_line import split
from headrace.legacy.own_code import is_own_path

# The language of the last of the user's scripts to start, and whether a flag gave it.
LANGUAGE_VARIABLE = "HEADRACE_PYTHON"
GIVEN_2, GIVEN_3, FOUND_2, FOUND_3 = "2", "3", "found-2", "found-3"
# Says that the language is this very process's, and so is not passed on.
SETTLED_VARIABLE = "HEADRACE_PYTHON_SETTLED"

_STARTER = "__import__('headrace.legacy.python2.main', fromlist=['main']).main()"


def is_python2(language: str) -> bool:
    return language in (GIVEN_2, FOUND_2)


def announce(reason: object) -> None:
    print(f"headrace: running as Python 2, since {reason} (--python3 overrides)", file=sys.stderr)


def prepare_python2(program: list[str]) -> list[str]:
    """Set the environment for a Python 2 program, and give what follows the interpreter's flags."""
    # A set of strings had one order in every run, and programs number their vocabulary by it.
    os.environ.setdefault("PYTHONHASHSEED", "0")
    is_compiled_by_python = program and (program[0] == "-c" or os.path.isfile(program[0]))
    return ["-c", _STARTER, *program] if is_compiled_by_python else program


def start() -> None:
    language = os.environ.get(LANGUAGE_VARIABLE, FOUND_3)
    flags, program = split(sys.orig_argv[1:])
    is_settled = os.environ.pop(SETTLED_VARIABLE, None) or language == GIVEN_3
    if not is_settled and _may_be_own(program) and (own := _choose_for_child(program, language)):
        os.environ[LANGUAGE_VARIABLE] = language = own
        if is_python2(language) and os.name == "posix":
            os.environ[SETTLED_VARIABLE] = "1"
            os.execv(sys.executable, [sys.executable, *flags, *prepare_python2(program)])
    if is_python2(language):
        from headrace.legacy.python2 import loader

        loader.install()
    elif language == FOUND_3:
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
