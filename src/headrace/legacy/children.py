"""Carries the alias into new Python processes, through their environment.

A `sitecustomize` on PYTHONPATH does it wherever Headrace can be imported. Programs often replace
PYTHONPATH for a child, so under `headrace run` the installed `headrace.pth` does it too.
"""

import os

STARTUP_FOLDER = os.path.join(os.path.dirname(os.path.abspath(__file__)), "startup")
# Set under `headrace run`, which also restores what libraries have removed since.
RUN_VARIABLE = "HEADRACE_RUN"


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
    if os.environ.get(RUN_VARIABLE):
        from headrace.base.importing import after_import
        from headrace.legacy.numpy_names import restore_removed_names

        after_import("numpy", restore_removed_names)
