"""Carries the alias into new Python processes, through their environment.

A `sitecustomize` on PYTHONPATH does it wherever Headrace can be imported. Programs often replace
PYTHONPATH for a child, so under `headrace run` the installed `headrace.pth` does it too.
"""

import os

STARTUP_FOLDER = os.path.join(os.path.dirname(os.path.abspath(__file__)), "startup")
# Set under `headrace run`, which also restores what libraries have removed since.
RUN_VARIABLE = "HEADRACE_RUN"
NO_REPAIRS_VARIABLE = "HEADRACE_NO_REPAIRS"
PROFILE_VARIABLE = "HEADRACE_PROFILE"


def pass_on_alias() -> None:
    """Put our `sitecustomize` first on the path of every Python that this process starts."""
    inherited = os.environ.get("PYTHONPATH")
    folders = inherited.split(os.pathsep) if inherited else []
    others = [folder for folder in folders if folder != STARTUP_FOLDER]
    os.environ["PYTHONPATH"] = os.pathsep.join([STARTUP_FOLDER, *others])


def start_process() -> None:
    """What each of them runs as it starts."""
    from headrace.legacy import alias

    if alias.is_installed():
        return
    alias.install()
    if os.environ.get(PROFILE_VARIABLE):
        import headrace.base.stopwatch  # noqa: F401 (it starts the clock)
    if not os.environ.get(RUN_VARIABLE):
        return
    from headrace.legacy import imports
    from headrace.legacy.python2 import starting

    repairs = not os.environ.get(NO_REPAIRS_VARIABLE)
    starting.start(repairs)
    imports.install(repairs)
