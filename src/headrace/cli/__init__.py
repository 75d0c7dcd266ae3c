"""The `headrace` command."""

import sys


def main() -> None:
    # `run` stands before every program, so it does not wait for typer and rich to load.
    if sys.argv[1:2] == ["run"] and sys.argv[2:3] not in (["--help"], ["-h"]):
        from headrace.cli.run import run

        run(sys.argv[2:])
    else:
        from headrace.cli.commands import app

        app(prog_name="headrace")
