import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import headrace as package

DESCRIBE = """
    import signal, sys
    print(sys.argv, sys.path, __name__, globals().get("__file__"), __package__, sys.flags)
    print(signal.getsignal(signal.SIGINT), sys.stdin.read(), sys.modules["__main__"].sys is sys)
"""


@pytest.mark.parametrize(
    "arguments",
    [
        ["pack/show.py", "--help", "-m", "two words", "", "--"],
        ["-m", "pack.show", "--flag"],
        ["-O", "-W", "ignore", "pack/show.py"],
        ["-c", "import pack.show", "-E"],
        ["exit.py"],
        ["fail.py"],
        ["syntax.py"],
        ["absent.py"],
        ["-m", "absent"],
    ],
    ids=" ".join,
)
def test_a_program_cannot_tell_run_from_python(write, python, headrace, arguments):
    write("pack/show.py", DESCRIBE)
    write("exit.py", "raise SystemExit(7)")
    write("fail.py", "def f():\n    1 / 0\nf()")
    write("syntax.py", "def (")
    assert headrace("run", *arguments, stdin="typed") == python(*arguments, stdin="typed")


def test_the_launching_interpreters_flags_carry_over(python):
    program = "import sys; print(sys.flags.optimize, sys._xoptions)"
    assert python("-Xa=b", "-Om", "headrace", "run", "-c", program)[1] == "1 {'a': 'b'}\n"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_signals_reach_the_program(number):
    program = "import os, time; print(os.getpid(), flush=True); time.sleep(60)"
    command = [Path(sys.executable).with_name("headrace"), "run", "-c", program]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert int(process.stdout.readline()) == process.pid
        process.send_signal(number)
        assert process.wait(30) == -number


def test_children_get_headrace_too(write, headrace):
    write(
        "main.py",
        """
        import multiprocessing, subprocess, sys

        def describe():
            import numpy, tensorflow
            return f"{tensorflow.__name__} {numpy.float.__name__}"

        if __name__ == "__main__":
            for method in ("spawn", "fork", "forkserver"):
                with multiprocessing.get_context(method).Pool(1) as pool:
                    print(pool.apply(describe), flush=True)
            subprocess.run([sys.executable, "-c", "import main; print(main.describe())"])
        """,
    )
    assert headrace("run", "main.py")[:2] == (0, "headrace.tf float\n" * 4)


def test_the_pth_file_serves_a_child_whose_pythonpath_was_replaced(python):
    folder = str(Path(package.__file__).parent / "legacy/startup")
    program = f"import site; site.addsitedir({folder!r}); import tensorflow as t; print(t.__name__)"
    assert python("-c", program, HEADRACE_RUN="1")[1] == "headrace.tf\n"
    assert python("-c", program)[1] != "headrace.tf\n"


def test_the_users_sitecustomize_still_runs(write, headrace, tmp_path):
    write("site/sitecustomize.py", "print('customised'); mark = 1")
    program = "import sitecustomize; print(sitecustomize.mark)"
    _, output, _ = headrace("run", "-u", "-c", program, PYTHONPATH=str(tmp_path / "site"))
    assert output.endswith("customised\n1\n")


def test_nothing_heavy_is_loaded_before_the_program(python):
    _, _, log = python("-X", "importtime", "-m", "headrace", "run", "-c", "pass")
    loaded = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "headrace.legacy.alias" in loaded
    assert loaded.isdisjoint({"typer", "rich", "numpy", "jax", "headrace.tf", "absl"})


def test_removed_numpy_names_are_back_under_run_only(python, headrace):
    program = """
import numpy as np
assert (np.float, np.int, np.object, np.str, np.float_) == (float, int, object, str, np.float64)
assert np.product([2, 3]) == np.asscalar(np.array([6])) == 6 and np.isnan(np.NaN)
assert not hasattr(np, "flaot") and np.random.rand and "float" not in np.__all__
"""
    assert headrace("run", "-c", program)[:2] == (0, "")
    assert (
        "no attribute 'float'" in python("-c", "import headrace; headrace.install()" + program)[2]
    )


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ([], "name a script"),
        (["--fast", "a.py"], "no such option: --fast"),
        (["-uI", "a.py"], "-I"),
    ],
)
def test_misuse_is_explained(headrace, arguments, reason):
    status, _, errors = headrace("run", *arguments)
    assert status == 2 and reason in errors


def test_help_and_version(headrace):
    assert headrace("--version")[:2] == (0, f"headrace {package.__version__}{os.linesep}")
    assert "SCRIPT" in headrace("run", "--help")[1]
