"""Fuzzes the parsers with atheris, under caps on memory and time. See the `fuzzing` package.

An input that fails is kept in build/fuzz. Run it again with `--replay FILE TARGET`.
"""

import argparse
import functools
import random
import subprocess
import sys
import tempfile
from pathlib import Path

WORK = Path(__file__).parents[1] / "build" / "fuzz"
CAPS = ["-rss_limit_mb=2048", "-timeout=10", "-max_len=65536"]


def fuzz(name, seconds):
    import atheris

    with atheris.instrument_imports(include=["headrace"], enable_loader_override=False):
        from fuzzing import TARGETS

        target, corpus = TARGETS[name], WORK / name
        corpus.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as folder:
            for number, seed in enumerate(target.seeds()):
                (corpus / f"seed{number}").write_bytes(seed)
                target.run(seed, Path(folder))  # which loads the modules that it needs

    def mutate(data, most, seed):
        choices = random.Random(seed)
        changed = choices.random() < 0.5 and target.mutate(data, choices)
        return (changed or atheris.Mutate(data, most))[:most]

    options = [*CAPS, f"-max_total_time={seconds}", f"-artifact_prefix={corpus}-", "-verbosity=0"]
    (WORK / f"{name}.files").mkdir(exist_ok=True)
    run = functools.partial(target.run, folder=WORK / f"{name}.files")
    arguments = [name, *options, "-print_final_stats=1", str(corpus)]
    atheris.Setup(arguments, lambda data: run(data), custom_mutator=mutate)
    atheris.Fuzz()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", help="default: all")
    parser.add_argument("--seconds", type=int, default=60, help="for each target")
    parser.add_argument("--replay", type=Path, metavar="FILE")
    arguments = parser.parse_args()
    if len(arguments.targets) == 1 and not arguments.replay:
        return fuzz(*arguments.targets, arguments.seconds)
    from fuzzing import TARGETS

    failed = []
    for name in arguments.targets or TARGETS:
        if arguments.replay:
            with tempfile.TemporaryDirectory() as folder:
                TARGETS[name].run(arguments.replay.read_bytes(), Path(folder))
        else:  # atheris ends its process
            print(f"# {name}", flush=True)
            command = [sys.executable, __file__, name, f"--seconds={arguments.seconds}"]
            failed += [name] * bool(subprocess.run(command).returncode)
    return f"Failed: {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main())
