"""Following a command's output, and finding every process that it has started."""

import contextlib
import os
import re
import subprocess
import sys
import threading
import time
import uuid

import psutil

HEADRACE = [sys.executable, "-m", "headrace"]
PATIENCE_SECONDS = 180


class Followed:
    """A running command. `lines` has its output so far, from both streams."""

    def __init__(self, folder, command, **variables):
        self._mark = uuid.uuid4().hex
        inherited = {k: v for k, v in os.environ.items() if k != "HEADRACE_TOKEN"}
        self.process = subprocess.Popen(
            list(map(str, command)),
            cwd=folder,
            env={**inherited, **variables, "STARTED_BY_TEST": self._mark},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        self.lines, self.streams, self._read_up_to = [], {"stdout": [], "stderr": []}, 0
        self._readers = [threading.Thread(target=self._read, args=[n]) for n in self.streams]
        for reader in self._readers:
            reader.start()

    def _read(self, stream):
        with getattr(self.process, stream) as pipe:
            for raw in pipe:
                line = raw.decode(errors="surrogateescape").removesuffix("\n")
                self.streams[stream].append(line)
                self.lines.append(line)

    @property
    def output(self):
        return "\n".join(self.lines)

    def expect(self, pattern):
        """The match in the next line that has one, after the line of the last match."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            is_over = not any(reader.is_alive() for reader in self._readers)
            while self._read_up_to < len(self.lines):
                self._read_up_to += 1
                if match := re.search(pattern, self.lines[self._read_up_to - 1]):
                    return match
            assert not is_over and time.monotonic() < deadline, f"no {pattern} in\n{self.output}"
            time.sleep(0.01)

    def expect_all(self, *patterns):
        """A match for each, in lines that may come in any order."""
        start, ends, matches = self._read_up_to, [], []
        for pattern in patterns:
            self._read_up_to = start
            matches.append(self.expect(pattern))
            ends.append(self._read_up_to)
        self._read_up_to = max(ends)
        return matches

    def skip(self):
        """Have `expect` look only at lines that are yet to come."""
        self._read_up_to = len(self.lines)

    def finish(self, status=0):
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(PATIENCE_SECONDS)
        assert self.process.returncode == status, self.output
        for reader in self._readers:
            reader.join()
        return self.output

    def processes(self):
        return [
            process
            for process in psutil.process_iter(["environ", "cmdline"])
            if (process.info["environ"] or {}).get("STARTED_BY_TEST") == self._mark
        ]

    def close(self):
        for process in self.processes():
            with contextlib.suppress(psutil.Error):
                process.kill()
        self.process.wait()


class Launch(Followed):
    def __init__(self, folder, *arguments, prefix=(), **variables):
        super().__init__(folder, [*prefix, *HEADRACE, "launch", *arguments], **variables)

    def finish(self, status=0):
        output = super().finish(status)
        assert not self.processes()
        return output
