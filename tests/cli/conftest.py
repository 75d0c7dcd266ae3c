import os
import subprocess
import sys
import textwrap

import pytest


@pytest.fixture
def write(tmp_path):
    def write_file(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(textwrap.dedent(text))

    return write_file


@pytest.fixture
def python(tmp_path):
    """Runs a fresh interpreter in `tmp_path`, and gives its status, output and errors."""

    def run(*arguments, stdin="", **variables):
        inherited = {
            name: value
            for name, value in os.environ.items()
            if name not in ("PYTHONPATH", "HEADRACE_RUN")
        }
        finished = subprocess.run(
            [sys.executable, *arguments],
            cwd=tmp_path,
            env={**inherited, **variables},
            input=stdin,
            capture_output=True,
            text=True,
            timeout=120,
        )
        return finished.returncode, finished.stdout, finished.stderr

    return run


@pytest.fixture
def headrace(python):
    return lambda *arguments, **options: python("-m", "headrace", *arguments, **options)
