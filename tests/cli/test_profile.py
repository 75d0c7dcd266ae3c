"""`headrace run --profile`, and the cache of compiled steps that it reports on."""

import os
import re
import shutil

import pytest

import headrace as package

STEP = """
    import sys
    import numpy as np
    import tensorflow as tf
    x = tf.placeholder(tf.float32, [None], name="x")
    total = tf.reduce_sum(tf.gather(x, [1]) * float(sys.argv[1]))
    with tf.Session() as session:
        for size in sys.argv[2:]:
            print(session.run(total, {x: np.arange(int(size))}))
"""


def seconds(report, activity):
    return float(re.search(rf"{activity}.*? ([\d.]+) s", report)[1])


def test_the_report_names_splits_and_waits_with_their_lines(headrace, write):
    write(
        "program.py",
        """\
        import threading, time
        import numpy as np
        import tensorflow as tf
        x = tf.placeholder(tf.float32, [None], name="x")
        def slow(values):
            time.sleep(0.1)
            return values
        y = tf.py_func(slow, [x * 2], tf.float32, name="slow") + 1
        queue = tf.FIFOQueue(1, tf.int32)
        put, take = queue.enqueue(1), queue.dequeue()
        with tf.Session() as session:
            for _ in range(3):
                session.run(y, {x: np.ones(3)})
            threading.Timer(0.3, session.run, [put]).start()
            session.run(take)
        """,
    )
    status, _, report = headrace("run", "--profile", "program.py")
    assert status == 0
    assert "program.py:8: PyFunc 'slow' runs only on the host (3 runs)" in report
    assert seconds(report, "host ops") >= 0.3 and seconds(report, "waiting for input") > 0.1
    assert "XLA programs: none" in report
    assert headrace("run", "program.py") == (0, "", "")


@pytest.mark.parametrize("executor_name", ["numpy", "native", "xla"])
def test_the_report_names_the_slowest_op_first(headrace, write, executor_name):
    write(
        "program.py",
        """\
        import numpy as np
        import tensorflow as tf
        x = tf.placeholder(tf.float64, [600, 600])
        small = tf.tanh(x[0, 0])
        large = tf.matmul(x, tf.matmul(x, x, name="heavy"))
        with tf.Session() as session:
            for _ in range(4):
                session.run([small, large], {x: np.ones((600, 600))})
        """,
    )
    report = headrace("run", "--profile", "program.py", HEADRACE_EXECUTOR=executor_name)[2]
    assert re.search(r"Slowest ops:\n.*program.py:5: MatMul 'heavy' and 1 like it\n", report)


def test_the_report_gives_the_cause_of_a_recompile(headrace, write):
    write("step.py", STEP)
    report = headrace("run", "--profile", "step.py", "2", "3", "3", "5", HEADRACE_EXECUTOR="xla")[2]
    assert "XLA programs: 2 compiled" in report
    assert "step.py:6: Sum 'Sum':\n  'x:0' went from shape [3] to shape [5]" in report
    assert seconds(report, "compiling") > 0


@pytest.fixture
def cached_run(headrace, write, tmp_path):
    """Gives what the step printed, where its programs came from, and all that went to stderr."""
    write("step.py", STEP)

    def run(*arguments, megabytes="8"):
        _, printed, report = headrace(
            *("run", "--profile", "step.py", *arguments),
            HEADRACE_EXECUTOR="xla",
            HEADRACE_CACHE_DIR=str(tmp_path / "cache"),
            HEADRACE_CACHE_MB=megabytes,
        )
        return printed.split(), re.search("XLA programs: (.*)", report)[1], report

    return run


def test_a_second_run_loads_its_programs_unless_they_differ_or_are_damaged(cached_run, tmp_path):
    assert cached_run("2", "3")[:2] == (["2.0"], "1 compiled")
    assert cached_run("2", "3")[:2] == (["2.0"], "1 loaded from the cache")
    (entry,) = (tmp_path / "cache/programs").iterdir()
    assert entry.parent.stat().st_mode & 0o077 == 0
    assert cached_run("7", "3")[:2] == (["7.0"], "1 compiled")
    entry.write_bytes(entry.read_bytes()[:-9] + b"\0" * 9)
    assert cached_run("2", "3")[:2] == (["2.0"], "1 compiled")


FACTORING = """
import tensorflow as tf
x = tf.placeholder(tf.float32, [2, 2])
print(tf.Session().run(tf.cholesky(x), {x: [[4, 0], [0, 1]]})[0, 0])
"""


def test_a_loaded_program_can_call_lapack(cached_run, write):
    write("step.py", FACTORING)
    assert cached_run()[:2] == (["2.0"], "1 compiled")
    assert cached_run()[:2] == (["2.0"], "1 loaded from the cache")


def test_the_cache_drops_its_oldest_entries(cached_run, tmp_path):
    folder = tmp_path / "cache/programs"
    folder.mkdir(0o700, parents=True)
    for age, name in enumerate(["new.program", "old.program", "killed.unfinished"]):
        (folder / name).write_bytes(bytes(600_000))
        os.utime(folder / name, (1000 - age, 1000 - age))
    cached_run("2", "3", megabytes="1")
    assert len(list(folder.iterdir())) == 2 and (folder / "new.program").exists()


def test_a_folder_that_others_can_write_is_not_used(cached_run, tmp_path):
    folder = tmp_path / "cache/programs"
    folder.mkdir(parents=True)
    folder.chmod(0o777)
    printed, _, report = cached_run("2", "3")
    assert printed == ["2.0"] and "can be written by another user" in report
    assert not list(folder.iterdir())


EDITED_WHILE_RUNNING = """
import sys, pathlib
import tensorflow as tf
from headrace.ops.math import unary

if sys.argv[1:]:
    source = pathlib.Path(unary.__file__)
    assert source.is_relative_to(sys.argv[1])
    source.write_text(source.read_text().replace('int16", "negative")', 'int16", "abs")'))
x = tf.placeholder(tf.float32, [])
print(tf.Session().run(-x, {x: 2}))
"""


def test_a_program_of_the_old_source_is_not_kept_for_the_new(headrace, write, tmp_path):
    shutil.copytree(package.__path__[0], tmp_path / "copy/headrace")
    write("step.py", EDITED_WHILE_RUNNING)
    settings = {"HEADRACE_EXECUTOR": "xla", "HEADRACE_CACHE_MB": "8"}
    settings |= {
        "HEADRACE_CACHE_DIR": str(tmp_path / "cache"),
        "PYTHONPATH": str(tmp_path / "copy"),
    }
    assert headrace("run", "step.py", str(tmp_path), **settings)[1] == "-2.0\n"
    assert headrace("run", "step.py", **settings)[1] == "2.0\n"


def test_a_thread_that_waits_on_a_queue_is_not_a_slow_op(headrace, write):
    write(
        "program.py",
        """\
        import threading, time
        import tensorflow as tf
        queue, session = tf.FIFOQueue(1, tf.int32), tf.Session()
        taker = threading.Thread(target=session.run, args=[queue.dequeue()])
        taker.start()
        time.sleep(0.1)
        session.run(queue.enqueue(1))
        taker.join()
        """,
    )
    report = headrace("run", "--profile", "program.py")[2]
    assert "QueueEnqueueV2" in report and "QueueDequeueV2" not in report
