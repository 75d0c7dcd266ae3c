"""`headrace run`: prepares the environment, then becomes `python` itself.

So arguments, `__main__`, tracebacks, signals and the exit status are Python's own, and the program
gets the alias in the same way as its children do.
"""

import os
import sys

from headrace.legacy import children
from headrace.legacy.own_code import is_own_path
from headrace.legacy.python2.main import STARTER

# Headrace's options, which come before the script, and the variable that each sets to "1".
OPTION_VARIABLES = {
    "--no-repairs": children.NO_REPAIRS_VARIABLE,
    "--profile": children.PROFILE_VARIABLE,
    "--soft-placement": "HEADRACE_SOFT_PLACEMENT",
}
_LANGUAGES = {"--python2": "2", "--python3": "3"}
OPTIONS = (*OPTION_VARIABLES, *_LANGUAGES)

_USAGE = "Usage: headrace run [OPTIONS] SCRIPT | -m MODULE [ARGS]..."
_ISOLATING_FLAGS = "EIS"  # with these, Python would not load the alias


def run(arguments: list[str]) -> None:
    arguments = list(arguments)
    language = ""
    while arguments and arguments[0].startswith("--") and arguments[0] != "--":
        option = arguments.pop(0)
        if option in OPTION_VARIABLES:
            os.environ[OPTION_VARIABLES[option]] = "1"
        elif option not in _LANGUAGES:
            _refuse(f"no such option: {option}. The script's own options go after its name.")
        elif language not in ("", _LANGUAGES[option]):
            _refuse("give --python2 or --python3, not both.")
        else:
            language = _LANGUAGES[option]
    if arguments in ([], ["--"]):
        _refuse("name a script, or a module after -m.")
    flags, program = _split(arguments)
    for flag in flags:
        if flag[1] in _ISOLATING_FLAGS:
            _refuse(f"Python's {flag} would keep `import tensorflow` from giving Headrace.")

    language = language or _decide_language(program)
    if language == "2" and program and (program[0] == "-c" or os.path.isfile(program[0])):
        arguments = [*flags, *STARTER, *program]
    os.environ[children.LANGUAGE_VARIABLE] = language
    children.pass_on_alias()
    os.environ[children.RUN_VARIABLE] = "1"
    # Those of `python -u -m headrace run`.
    own_flags = [flag for flag in _split(sys.orig_argv[1:])[0] if flag[1] not in _ISOLATING_FLAGS]
    _become([sys.executable, *own_flags, *arguments])


def _split(arguments: list[str]) -> tuple[list[str], list[str]]:
    """The interpreter's short options, one to an item, and the program with its arguments."""
    flags: list[str] = []
    remaining = iter(arguments)
    for argument in remaining:
        if argument == "--":
            break
        if not argument.startswith("-") or argument == "-" or argument.startswith("--"):
            return flags, [argument, *remaining]
        for end, letter in enumerate(argument[1:], 2):
            if letter in "cm":
                return flags, [f"-{letter}", *filter(None, [argument[end:]]), *remaining]
            if letter in "WX":
                flags.append(f"-{letter}{argument[end:] or next(remaining, '')}")
                break
            flags.append(f"-{letter}")
    return flags, list(remaining)


def _decide_language(program: list[str]) -> str:
    """`"2"`, which is announced, or nothing."""
    if not program or program[0] in ("-", "-c"):
        return ""
    from headrace.legacy.python2 import project

    inherited = [folder for folder in os.environ.get("PYTHONPATH", "").split(os.pathsep) if folder]
    if program[0] == "-m":
        folders = [os.getcwd(), *inherited]
        script = "".join(project.module_files(f"{''.join(program[1:2])}.__main__", folders)[-1:])
    else:
        script = program[0]
        script = os.path.join(script, "__main__.py") if os.path.isdir(script) else script
        folders = [os.path.dirname(os.path.realpath(script)), *inherited]
    if not (os.path.isfile(script) and os.access(script, os.R_OK) and is_own_path(script)):
        return ""
    reason = project.why_python2(script, folders)
    if reason:
        print(
            f"headrace: running as Python 2, since {reason} (--python3 overrides)", file=sys.stderr
        )
    return "2" if reason else ""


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
