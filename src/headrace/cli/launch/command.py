"""The options of `headrace launch`."""

import os
import secrets
from typing import Annotated, NoReturn

import typer

SETTINGS = {"ignore_unknown_options": True, "allow_interspersed_args": False}


def launch(
    program: Annotated[
        list[str],
        typer.Argument(metavar="SCRIPT", help="What `headrace run` takes: a script and arguments."),
    ],
    ps: Annotated[int, typer.Option(min=0, help="How many parameter servers.")] = 1,
    workers: Annotated[int, typer.Option(min=0, help="How many workers.")] = 1,
    chief: Annotated[
        bool, typer.Option("--chief", help="Add a chief task, as an Estimator expects.")
    ] = False,
    master: Annotated[
        bool, typer.Option("--master", help="Add a master task, as contrib.learn expects.")
    ] = False,
    evaluator: Annotated[
        bool, typer.Option("--evaluator", help="Add an evaluator task, and wait for it too.")
    ] = False,
    flags: Annotated[
        bool,
        typer.Option(
            "--flags",
            help="Also pass --ps_hosts, --worker_hosts, --job_name and --task_index to the script.",
        ),
    ] = False,
    max_restarts: Annotated[
        int, typer.Option(min=0, help="How often each task is restarted after failing.")
    ] = 3,
    ray: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Run the tasks on this Ray cluster, or on `auto`."),
    ] = None,
    cpus: Annotated[
        float | None, typer.Option(min=0, help="With --ray: CPUs for each worker. [default: 1]")
    ] = None,
    gpus: Annotated[
        float | None, typer.Option(min=0, help="With --ray: GPUs for each worker. [default: 0]")
    ] = None,
) -> None:
    """Run a program as every task of a cluster.

    Each task finds the cluster, and its own part in it, in TF_CONFIG. A task that fails is
    restarted. When the workers have finished the parameter servers are ended. The status is 0, or
    that of the first task to run out of restarts.

    The tasks share the token in HEADRACE_TOKEN, or a fresh one if that is unset.
    """
    from headrace.cli.launch import launcher
    from headrace.cli.launch.console import Console
    from headrace.cli.launch.job import Job

    if os.name != "posix":
        _refuse("it needs Linux or macOS.")
    if chief and master:
        _refuse("--chief and --master are two names for one role. Give the one that is expected.")
    if not (workers or chief or master):
        _refuse("no task would train. Give --workers, --chief or --master.")
    if ray is None and (cpus is not None or gpus is not None):
        _refuse("--cpus and --gpus reserve resources of a Ray cluster, so they need --ray.")
    _check_program(program)
    counts = {"ps": ps, "chief": chief, "master": master, "worker": workers, "evaluator": evaluator}
    token = os.environ.get("HEADRACE_TOKEN") or secrets.token_hex(32)
    job = Job(counts, program, flags, max_restarts, token)
    console = Console(job.tasks)
    if ray is None:
        raise typer.Exit(launcher.launch(job, launcher.on_this_machine, console))
    try:
        from headrace.cli.launch.on_ray import LaunchError, RayCluster
    except ModuleNotFoundError as error:
        if error.name != "ray":
            raise
        _refuse("--ray needs Ray, here and on every node: pip install 'headrace[ray]'")
    try:
        cluster = RayCluster(ray, 1 if cpus is None else cpus, gpus or 0, console)
        raise typer.Exit(launcher.launch(job, cluster, console))
    except LaunchError as error:
        console.say(str(error))
        raise typer.Exit(1) from None


def _check_program(program: list[str]) -> None:
    """Refuse now what every task would refuse on every restart."""
    from headrace.cli.run import LANGUAGES, OPTIONS
    from headrace.legacy.command_line import split
    from headrace.legacy.python2.choice import ConflictError, Program

    first = next((word for word in program if word not in OPTIONS), None)
    if first is None:
        _refuse("name a script, or a module after -m.")
    if first.startswith("--") and first != "--":
        _refuse(f"no such option: {first}. The script's own options go after its name.")
    if not first.startswith("-") and not os.path.exists(first):
        _refuse(f"there is no script {first!r} in {os.getcwd()}.")
    start = program.index(first)
    named = Program.named_by(split(program[start:])[1])
    if named and LANGUAGES.keys().isdisjoint(program[:start]):
        try:
            named.why_python2()
        except ConflictError as error:
            _refuse(str(error))


def _refuse(reason: str) -> NoReturn:
    typer.echo(f"headrace launch: {reason}", err=True)
    raise typer.Exit(2)
