"""`headrace run`: prepares the environment, then becomes `python` itself.

So arguments, `__main__`, tracebacks, signals and the exit status are Python's own, and the program
gets the alias in the same way as its children do.
"""

import os
import sys

from headrace.legacy import children

# Headrace's options, which come before the script, and the variable that each sets to "1".
OPTION_VARIABLES = {"--soft-placement": "HEADRACE_SOFT_PLACEMENT"}

_USAGE = "Usage: headrace run [OPTIONS] SCRIPT | -m MODULE [ARGS]..."
_ISOLATING_FLAGS = "EIS"  # with these, Python would not load the alias


def run(arguments: list[str]) -> None:
    arguments = list(arguments)
    while arguments and arguments[0].startswith("--") and arguments[0] != "--":
        option = arguments.pop(0)
        if option not in OPTION_VARIABLES:
            _refuse(f"no such option: {option}. The script's own options go after its name.")
        os.environ[OPTION_VARIABLES[option]] = "1"
    if arguments in ([], ["--"]):
        _refuse("name a script, or a module after -m.")
    for flag in _python_flags(arguments):
        if flag[1] in _ISOLATING_FLAGS:
            _refuse(f"Python's {flag} would keep `import tensorflow` from giving Headrace.")

    children.pass_on_alias()
    os.environ[children.RUN_VARIABLE] = "1"
    # Those of `python -u -m headrace run`.
    own_flags = [
        flag for flag in _python_flags(sys.orig_argv[1:]) if flag[1] not in _ISOLATING_FLAGS
    ]
    _become([sys.executable, *own_flags, *arguments])


def _python_flags(arguments: list[str]) -> list[str]:
    """The interpreter's short options that come before the program, one to an item."""
    flags: list[str] = []
    remaining = iter(arguments)
    for argument in remaining:
        if not argument.startswith("-") or argument == "-" or argument.startswith("--"):
            break
        for end, letter in enumerate(argument[1:], 2):
            if letter in "cm":
                return flags
            if letter in "WX":
                flags.append(f"-{letter}{argument[end:] or next(remaining, '')}")
                break
            flags.append(f"-{letter}")
    return flags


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
