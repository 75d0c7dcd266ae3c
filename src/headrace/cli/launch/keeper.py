"""The parent of one task. It sees to it that nothing which the task started outlives it.

It runs as a script of its own. The first line of its input is the task's command, as JSON, and
each later one is a signal to pass on. When the input ends, as it does however the launcher dies,
the task is ended. It exits with the task's status.
"""

from __future__ import annotations

import contextlib
import ctypes
import json
import os
import queue
import signal
import subprocess
import sys
import threading
import time

import psutil

#: How long a process has between SIGTERM and SIGKILL.
GRACE_SECONDS = 5.0
_PR_SET_CHILD_SUBREAPER = 36


def _shell_status(return_code: int) -> int:
    return 128 - return_code if return_code < 0 else return_code


def _end_descendants(reaper: threading.Thread) -> None:
    deadline = time.monotonic() + GRACE_SECONDS
    warned: set[psutil.Process] = set()
    while reaper.is_alive():
        for process in psutil.Process().children(recursive=True):
            with contextlib.suppress(psutil.Error):
                if time.monotonic() > deadline:
                    process.kill()
                elif process not in warned:
                    process.terminate()
            warned.add(process)
        reaper.join(0.05)


def main() -> int:
    ended: queue.SimpleQueue[None] = queue.SimpleQueue()
    # Handlers, so that the task does not inherit a SIGINT that a shell had us ignore.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: ended.put(None))
    if keeper := os.fork():
        # Ray kills the children of an actor outright, so its child is only a front.
        return _shell_status(os.waitstatus_to_exitcode(os.waitpid(keeper, 0)[1]))
    if sys.platform == "linux":  # orphans become our children, even those that daemonize
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    orders = open(0, "rb", buffering=0)  # noqa: SIM115 (read until we exit)
    first_line = orders.readline()
    if not first_line:
        return 1
    task = subprocess.Popen(json.loads(first_line), stdin=subprocess.DEVNULL)

    def obey() -> None:
        for line in orders:
            if task.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(task.pid, int(line))
        ended.put(None)

    def reap() -> None:
        with contextlib.suppress(ChildProcessError):  # none is left
            while True:
                pid, status = os.wait()
                if pid == task.pid:
                    task.returncode = os.waitstatus_to_exitcode(status)
                    ended.put(None)

    reaper = threading.Thread(target=reap)
    reaper.start()
    threading.Thread(target=obey, daemon=True).start()
    ended.get()
    _end_descendants(reaper)
    return _shell_status(task.returncode)


if __name__ == "__main__":
    sys.exit(main())
