"""A place for one task on this machine: its port, and its process while it has one."""

from __future__ import annotations

import contextlib
import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import IO, NamedTuple

from headrace.cli.launch.job import Task

_KEEPER = Path(__file__).with_name("keeper.py")
_LONGEST_LINE_BYTES = 1 << 20
#: A progress bar ends its lines with a carriage return alone.
_LINE = re.compile(rb"\r*+([^\r\n]*+)(?:\r*+\n|\r++(?=.))")
#: How long output is awaited from a process that has slipped away with the task's pipes.
_DRAIN_SECONDS = 5


class Output(NamedTuple):
    task: Task
    stream: str
    lines: list[bytes]


class Exit(NamedTuple):
    task: Task
    status: int


class Lost(NamedTuple):
    """The task's machine is gone, and its address with it."""

    task: Task
    reason: str


Event = Output | Exit | Lost


class Host:
    """Runs a task as often as it is asked to, at one address, and tells `report` what happens."""

    def __init__(self, task: Task, ip: str, report: Callable[[Event], None]) -> None:
        self._task, self._report = task, report
        self._keeper: subprocess.Popen[bytes] | None = None
        self._port = socket.socket(socket.AF_INET6 if ":" in ip else socket.AF_INET)
        self._port.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._port.bind((ip, 0))
        self.address = f"{f'[{ip}]' if ':' in ip else ip}:{self._port.getsockname()[1]}"
        # Linux lets the task listen on a port that we keep bound, and so hands it to nobody
        # else while the task starts or restarts.
        if sys.platform != "linux":
            self._port.close()

    def start(self, arguments: list[str], variables: dict[str, str], folder: str) -> None:
        self.stop()
        self._keeper = keeper = subprocess.Popen(
            [sys.executable, "-P", _KEEPER],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            cwd=folder,
            env={**os.environ, **variables},
            start_new_session=True,  # a terminal's Ctrl-C reaches the launcher alone
        )
        # Not as arguments, or a search for the task's process would find its keeper too.
        self._order(json.dumps([sys.executable, *arguments]))
        threading.Thread(target=self._follow, args=(keeper,), daemon=True).start()

    def interrupt(self) -> None:
        self._order(str(int(signal.SIGINT)))

    def stop(self) -> None:
        """Have the task ended, if it is running. Its `Exit` follows."""
        if self._keeper and self._keeper.stdin:
            self._keeper.stdin.close()

    def close(self) -> None:
        self.stop()
        self._port.close()

    def _order(self, line: str) -> None:
        assert self._keeper and self._keeper.stdin
        with contextlib.suppress(BrokenPipeError, ValueError):  # it has ended
            self._keeper.stdin.write(f"{line}\n".encode())

    def _follow(self, keeper: subprocess.Popen[bytes]) -> None:
        readers = [
            threading.Thread(target=self._read, args=(name, getattr(keeper, name)), daemon=True)
            for name in ("stdout", "stderr")
        ]
        for reader in readers:
            reader.start()
        status = keeper.wait()
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(keeper.pid, signal.SIGKILL)  # whatever a killed keeper could not end
        for reader in readers:
            reader.join(None if status >= 0 and sys.platform == "linux" else _DRAIN_SECONDS)
        self._report(Exit(self._task, 128 - status if status < 0 else status))

    def _read(self, stream: str, pipe: IO[bytes]) -> None:
        unfinished = b""
        with pipe:
            while chunk := pipe.read(1 << 16):
                text, lines, start = unfinished + chunk, [], 0
                while line := _LINE.match(text, start):
                    lines.append(line[1])
                    start = line.end()
                unfinished = text[start:]
                if len(unfinished) > _LONGEST_LINE_BYTES:
                    lines, unfinished = [*lines, unfinished], b""
                if lines:
                    self._report(Output(self._task, stream, lines))
        if unfinished := unfinished.strip(b"\r"):
            self._report(Output(self._task, stream, [unfinished]))
