"""The launcher's output: every line of every task, under the task's name."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
from collections.abc import Iterable

from headrace.cli.launch.job import Task

_LAUNCHER = "launch"
_COLORS = (36, 32, 35, 34, 33)
_BOLD = 1


class Console:
    """Lines are passed on as bytes, whole, and to the stream that the task wrote them to."""

    def __init__(self, tasks: Iterable[Task]) -> None:
        names = [str(task) for task in tasks]
        self._styles = {name: _COLORS[index % len(_COLORS)] for index, name in enumerate(names)}
        self._width = max(map(len, [*names, _LAUNCHER])) + 2
        self._lock = threading.Lock()

    def show(self, source: Task | str, stream: str, lines: list[bytes]) -> None:
        file, label = getattr(sys, stream), f"[{source}]".ljust(self._width)
        if file.isatty() and not os.environ.get("NO_COLOR"):
            label = f"\x1b[{self._styles.get(str(source), _BOLD)}m{label}\x1b[0m"
        text = b"".join(b"%s %s\n" % (label.encode(), line) for line in lines)
        # Training goes on when whoever read its output, such as `head`, has left.
        with self._lock, contextlib.suppress(OSError):
            while text:
                text = text[os.write(file.fileno(), text) :]

    def say(self, message: str) -> None:
        self.show(_LAUNCHER, "stderr", message.encode(errors="replace").splitlines())
