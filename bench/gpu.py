"""Run the workloads on a GPU and on the same machine's CPU, and compare them.

    python bench/gpu.py [WORKLOAD ...]

Both are timed with default settings, one at a time, after warming up side by side. A step starts on
NumPy by default, so a third process gives the `check` of steps that are all compiled for the GPU.
Exits with 1 if there is no GPU, a workload fails, or a `check` disagrees with the CPU's.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from run import JUDGED_ON_FIRST_STEPS, SUITES, TOLERANCE, workload_names

HEADRACE = (sys.executable, "-m", "headrace", "run")
WARM_UP = 4  # seconds
ROW = "{:<18} {:>10} {:>10} {:>7} {:>11} {:>11}  {}"


class Process:
    """One workload in a process of its own. With `seconds`, it waits for its turn to be timed."""

    def __init__(
        self, suite: Path, name: str, seconds: float, timeout: float, **settings: str
    ) -> None:
        command = [*HEADRACE, str(suite), name, "--seconds", str(seconds)]
        command += ["--warm-up", str(WARM_UP)] if seconds else []
        self._errors = tempfile.TemporaryFile("w+")  # noqa: SIM115
        self._timeout = timeout
        self._child = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            text=True,
            env=os.environ | settings,
        )

    def line(self) -> str:
        """The next line that it prints. A failure is a RuntimeError with the end of its errors."""
        watchdog = threading.Timer(self._timeout, self._child.kill)
        watchdog.start()
        line = self._child.stdout.readline()
        watchdog.cancel()
        if not line:
            status = self._child.wait()
            self._errors.seek(0)
            raise RuntimeError(f"exit status {status}\n{self._errors.read()[-2000:]}")
        return line

    def report(self) -> dict[str, float]:
        self._child.stdin.close()
        report = json.loads(self.line())
        self._child.wait()
        return report

    def stop(self) -> None:
        self._child.kill()
        self._child.wait()


class Trial:
    """One workload, on both devices."""

    def __init__(self, suite: Path, name: str, args: argparse.Namespace) -> None:
        self.name, self._suite, self._args = name, suite, args
        self._timed: list[Process] = []
        self._compiled: list[dict[str, float]] = []
        self._failure: RuntimeError | None = None

    def _start(self, seconds: float, **settings: str) -> Process:
        return Process(self._suite, self.name, seconds, self._args.timeout, **settings)

    def prepare(self) -> None:
        try:
            self._timed.append(self._start(self._args.seconds, JAX_PLATFORMS="cpu"))
            if not self.name.startswith(JUDGED_ON_FIRST_STEPS):  # each shape would be compiled
                self._compiled.append(self._start(0, HEADRACE_EXECUTOR="xla").report())
            self._timed.append(self._start(self._args.seconds))
            for process in self._timed:
                process.line()
        except RuntimeError as error:
            self._failure = error

    def finish(self) -> bool:
        """Time it, print its row, and say whether it is sound."""
        try:
            if self._failure:
                raise self._failure
            cpu, gpu = [process.report() for process in self._timed]
        except RuntimeError as error:
            for process in self._timed:
                process.stop()
            print(f"{self.name:<18} FAILS: {error}", flush=True)
            return False
        gaps = [abs(other["check"] - cpu["check"]) for other in (gpu, *self._compiled)]
        agrees = all(gap <= TOLERANCE * abs(cpu["check"]) for gap in gaps)
        row = ROW.format(
            self.name,
            f"{gpu['steps_per_s']:,.1f}",
            f"{cpu['steps_per_s']:,.1f}",
            f"{gpu['steps_per_s'] / cpu['steps_per_s']:.2f}x",
            f"{cpu['check']:.6g}",
            f"{max(gaps) / (abs(cpu['check']) or 1):.0e}",
            "agrees" if agrees else "DIFFERS",
        )
        print(row, flush=True)
        return agrees


def gpu_name() -> str:
    """Asked in another process, so that this one holds none of the GPU's memory."""
    program = (
        "from headrace import tf\n"
        "devices = tf.Session().list_devices()\n"
        "print(*[d.physical_device_desc for d in devices if d.device_type == 'GPU'][:1])"
    )
    return subprocess.check_output([sys.executable, "-c", program], text=True).strip()


def main() -> int:
    known = {name: suite for suite in SUITES for name in workload_names(suite)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("workloads", nargs="*", help="default: all of " + ", ".join(known))
    parser.add_argument("--seconds", type=float, default=1.0, help="timed seconds for each")
    parser.add_argument("--timeout", type=float, default=200.0, help="most seconds for a process")
    parser.add_argument(
        "--together", type=int, default=os.cpu_count(), help="workloads that warm up at once"
    )
    args = parser.parse_args()
    if unknown := [name for name in args.workloads if name not in known]:
        parser.error(f"unknown workload: {', '.join(unknown)}. Choose from {', '.join(known)}.")
    if args.seconds <= 0 or args.together < 1:
        parser.error("--seconds and --together must be above 0.")
    if not (name := gpu_name()):
        raise SystemExit("Headrace finds no GPU. `headrace devices` shows what this machine has.")

    print(name)
    print(ROW.format("workload", "GPU step/s", "CPU step/s", "ratio", "check", "differs by", ""))
    trials = [Trial(known[name], name, args) for name in args.workloads or known]
    sound = []
    with tempfile.TemporaryDirectory() as cache, ThreadPoolExecutor(args.together) as threads:
        # What the third process has compiled, the timed one then loads.
        os.environ["HEADRACE_CACHE_DIR"] = cache
        for start in range(0, len(trials), args.together):
            group = trials[start : start + args.together]
            list(threads.map(Trial.prepare, group))
            sound += [trial.finish() for trial in group]
    return int(not all(sound))


if __name__ == "__main__":
    sys.exit(main())
