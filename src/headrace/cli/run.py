"""`headrace run`: prepares the environment, then becomes `python` itself.

So arguments, `__main__`, tracebacks, signals and the exit status are Python's own, and the program
gets the alias in the same way as its children do.
"""

import os
import sys

from headrace.legacy import children
from headrace.legacy.command_line import split
from headrace.legacy.python2 import starting

# Headrace's options, which come before the script, and the variable that each sets to "1".
OPTION_VARIABLES = {
    "--no-repairs": children.NO_REPAIRS_VARIABLE,
    "--profile": children.PROFILE_VARIABLE,
    "--soft-placement": "HEADRACE_SOFT_PLACEMENT",
    "--tf32": "HEADRACE_TF32",
}
LANGUAGES = {"--python2": starting.GIVEN_2, "--python3": starting.GIVEN_3}
OPTIONS = (*OPTION_VARIABLES, *LANGUAGES)

_USAGE = "Usage: headrace run [OPTIONS] SCRIPT | -m MODULE [ARGS]..."
_ISOLATING_FLAGS = "EIS"  # with these, Python would not load the alias


def run(arguments: list[str]) -> None:
    arguments = list(arguments)
    language = ""
    while arguments and arguments[0].startswith("--") and arguments[0] != "--":
        option = arguments.pop(0)
        if option in OPTION_VARIABLES:
            os.environ[OPTION_VARIABLES[option]] = "1"
        elif option not in LANGUAGES:
            _refuse(f"no such option: {option}. The script's own options go after its name.")
        elif language not in ("", LANGUAGES[option]):
            _refuse("give --python2 or --python3, not both.")
        else:
            language = LANGUAGES[option]
    if arguments in ([], ["--"]):
        _refuse("name a script, or a module after -m.")
    flags, program = split(arguments)
    for flag in flags:
        if flag[1] in _ISOLATING_FLAGS:
            _refuse(f"Python's {flag} would keep `import tensorflow` from giving Headrace.")

    repairs = not os.environ.get(children.NO_REPAIRS_VARIABLE)
    started = starting.prepare(program, language or _choose(program), repairs)
    children.pass_on_alias()
    os.environ[children.RUN_VARIABLE] = "1"
    # Those of `python -u -m headrace run`.
    own_flags = [flag for flag in split(sys.orig_argv[1:])[0] if flag[1] not in _ISOLATING_FLAGS]
    _become([sys.executable, *own_flags, *(arguments if started == program else flags + started)])


def _choose(program: list[str]) -> str:
    from headrace.legacy.python2.choice import ConflictError, Program

    named = Program.named_by(program)
    try:
        reason = named and named.why_python2()
    except ConflictError as error:
        print(f"headrace run: {error}", file=sys.stderr)
        sys.exit(2)
    if reason:
        starting.announce(reason)
    return starting.FOUND_2 if reason else starting.FOUND_3


def _become(command: list[str]) -> None:
    if os.name == "posix":
        os.execv(command[0], command)
    # Elsewhere `exec` returns to the shell at once, so wait for a child, and leave Ctrl-C to it.
    import signal
    import subprocess

    signal.signal(signal.SIGINT, lambda number, frame: None)
    sys.exit(subprocess.call(command))


def _refuse(reason: str) -> None:
    print(f"{_USAGE}\nheadrace run: {reason}", file=sys.stderr)
    sys.exit(2)
