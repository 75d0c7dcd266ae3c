"""The check's processes, and the devices that they are shown."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Self

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
_SHOWN = 6000  # characters of a failure


class FailureError(Exception):
    pass


def environment(is_posed: bool, poses_itself: bool = False) -> dict[str, str]:
    """Every process starts with nothing compiled, and takes GPU memory only as it needs it."""
    path = [str(ROOT / "src"), *filter(None, [os.environ.get("PYTHONPATH")])]
    settings = {
        "JAX_PLATFORMS": "cpu" if is_posed else "cuda,cpu",
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        "HEADRACE_CACHE_MB": "0",
    }
    if poses_itself:
        settings["JAX_NUM_CPU_DEVICES"] = "4"
    elif is_posed:
        settings["JAX_NUM_CPU_DEVICES"] = "2"
        path.insert(0, str(HERE / "posed"))
    return os.environ | settings | {"PYTHONPATH": os.pathsep.join(path)}


class Python:
    """A process that ends, with all that it has started, no later than its `with` block."""

    def __init__(self, arguments: Iterable[str], settings: dict[str, str], timeout: float) -> None:
        self._timeout = timeout
        self._errors = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        self._child = subprocess.Popen(
            [sys.executable, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            text=True,
            errors="replace",
            cwd=ROOT,
            env=settings,
            process_group=0,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._kill()
        self._child.wait()
        self._errors.close()

    def _kill(self) -> None:
        if self._child.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._child.pid, signal.SIGKILL)

    def read(self, until: str | None = None) -> str:
        """The line `until`, or else the last that it prints once its input is closed."""
        watchdog, start = threading.Timer(self._timeout, self._kill), time.monotonic()
        watchdog.start()
        try:
            if until is None:
                self._child.stdin.close()
            lines = []
            for line in self._child.stdout:
                if line.strip() == until:
                    return until
                lines.append(line)
            status = self._child.wait()
        finally:
            watchdog.cancel()
        if status == 0 and lines and until is None:
            return lines[-1].strip()
        is_late = time.monotonic() - start >= self._timeout
        reason = f"no result within {self._timeout:g} s" if is_late else f"exit status {status}"
        self._errors.seek(0)
        shown = self._errors.read()[-_SHOWN:] + "".join(lines)[-_SHOWN:]
        raise FailureError(f"{reason}\n{shown.rstrip()}")
