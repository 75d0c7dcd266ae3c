"""The commands, their options and their help."""

from typing import Annotated

import typer

from headrace import __version__
from headrace.cli import run as launcher
from headrace.cli.launch import command as launching

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"headrace {__version__}")
        raise typer.Exit


@app.callback()
def headrace(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Run TensorFlow 1.x programs, unmodified, compiled by JAX and XLA."""


@app.command(context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False})
def run(
    arguments: Annotated[
        list[str],
        typer.Argument(metavar="SCRIPT", help="A script, or -m MODULE, and then its arguments."),
    ],
) -> None:
    """Run a program as `python` would, with `import tensorflow` giving Headrace.

    That holds in the Python processes that it starts, too. Python's own short options, such as -u
    and -c, may come before the script; all that follows the script is the script's.

    With --soft-placement before the script, ops that ask for a device that this machine lacks run
    on one that it has. With --profile, a report of where the time went follows the program's end.
    With --tf32, a GPU may round the operands of float32 products and convolutions to TF32.

    A program that asks for Python 2, or is sure to fail on Python 3, is converted in memory;
    --python2 and --python3 settle it.
    The program's own code gets back what NumPy, SciPy and the standard library have removed since
    TensorFlow 1, unless you give --no-repairs.
    """
    launcher.run(arguments)


@app.command()
def check(
    paths: Annotated[
        list[str], typer.Argument(metavar="PATH...", help="Scripts, notebooks or folders.")
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")] = False,
) -> None:
    """Show, without running a program, what it needs that Headrace lacks, and what is repaired.

    The status is 1 if something is unsupported or cannot be read. What stands in a `try`, or behind
    a test of the version, is shown as guarded and does not count.
    """
    from headrace.cli.check import check

    raise typer.Exit(check(paths, as_json))


app.command(context_settings=launching.SETTINGS)(launching.launch)


@app.command()
def inspect(
    paths: Annotated[
        list[str],
        typer.Argument(metavar="PATH...", help="Files, folders, checkpoint prefixes or patterns."),
    ],
    batch_size: Annotated[
        int | None, typer.Option(min=1, help="Show the steps in an epoch, for this batch size.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")] = False,
) -> None:
    """Show what a checkpoint, graph, SavedModel, event file or record file holds.

    For a model: its variables, inputs, outputs and signatures, and whether Headrace can run it.
    Several record files are counted as one data set. The status is 1 if a file is damaged.
    """
    from headrace.cli.inspect import show

    raise typer.Exit(show(paths, batch_size, as_json))


@app.command()
def server(
    cluster: Annotated[
        str | None, typer.Option(help='As in {"ps": ["host:2222"]}. By default, from TF_CONFIG.')
    ] = None,
    job: Annotated[str | None, typer.Option(help="This task's job.")] = None,
    task: Annotated[int | None, typer.Option(help="This task's index in its job.")] = None,
    stock_clients: Annotated[
        bool, typer.Option("--stock-clients", help="Serve TensorFlow's clients, with no token.")
    ] = False,
) -> None:
    """Run one task of a cluster, with no program of its own, until Ctrl-C."""
    from headrace.cli.server import serve

    raise typer.Exit(serve(cluster, job, task, stock_clients))


@app.command()
def devices(
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")] = False,
) -> None:
    """Show each device, its memory, and who uses it."""
    from headrace.cli.devices import show

    show(as_json)
