import subprocess
import sys

import pytest

from headrace import tf

PROGRAM = """
from headrace import tf
flags = tf.app.flags
flags.DEFINE_float(flag_name="rate", default_value=0.5, docstring="step size")
flags.DEFINE_string("log_dir", "logs", "where to log")
flags.DEFINE_bool("shuffle", True, "whether to shuffle")
FLAGS = flags.FLAGS
def main(argv):
    print(FLAGS.rate, FLAGS.log_dir, FLAGS.shuffle, argv[1:])
    return 3
"""


@pytest.fixture
def run(tmp_path):
    def run_program(ending, *arguments):
        (tmp_path / "program.py").write_text(PROGRAM + ending)
        command = [sys.executable, tmp_path / "program.py", *arguments]
        return subprocess.run(command, capture_output=True, text=True)

    return run_program


def test_app_run_passes_on_what_is_left_and_exits_with_the_result(run):
    finished = run("tf.app.run()", "--rate=2", "--log_dir", "out", "--noshuffle", "file", "--x=1")
    assert (finished.stdout, finished.returncode) == ("2.0 out False ['file', '--x=1']\n", 3)


def test_flags_are_parsed_on_first_use(run):
    ending = (
        "print(FLAGS.rate); FLAGS.rate = 4; print(FLAGS['rate'].value, 'rate' in FLAGS.__flags)"
    )
    assert run(ending, "--rate=2", "--unknown").stdout == "2.0\n4 True\n"


def test_flags_take_what_they_took_until_1_4(run):
    ending = (
        "flags.DEFINE_integer('size', float('inf'), ''); flags.DEFINE_integer('steps', 1e3, '')\n"
        "FLAGS.words = [1]; print(FLAGS.size, FLAGS.steps, FLAGS.words)"
    )
    assert run(ending).stdout == "inf 1000.0 [1]\n"
    assert run(ending, "--size=3").stdout == "3 1000.0 [1]\n"


def test_a_bad_value_names_the_flag(run):
    finished = run("tf.app.run()", "--rate=fast")
    assert finished.returncode == 1
    assert "--rate=fast" in finished.stderr and "Traceback" not in finished.stderr


def test_help_lists_the_programs_flags(run):
    shown = run("tf.app.run()", "--help").stdout
    assert "--rate: step size" in shown and "--[no]shuffle" in shown


def test_a_missing_main_is_explained(run):
    assert "Define main(argv)" in run("del main; tf.app.run()").stderr


def test_log_lines_look_like_tensorflows(run):
    ending = """
tf.logging.info("hidden")
tf.logging.set_verbosity(tf.logging.INFO)
tf.logging.info("step %d", 1)
tf.logging.fatal("goes on")
tf.logging.flush()
"""
    assert run(ending).stderr == "INFO:tensorflow:step 1\nCRITICAL:tensorflow:goes on\n"


def test_counted_logging_is_by_line_and_names_the_caller(caplog):
    for step in range(5):
        tf.logging.log_every_n(tf.logging.WARN, "every %d", 3, step)
        tf.logging.log_first_n(tf.logging.WARN, "first %d", 2, step)
        tf.logging.log_if(tf.logging.WARN, "if %d", step == 4, step)
    assert caplog.messages == ["every 0", "first 0", "first 1", "every 3", "if 4"]
    assert {record.pathname for record in caplog.records} == {__file__}
