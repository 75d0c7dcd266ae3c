"""Real training under `headrace launch`, with tasks killed in the middle of it."""

import os
import re
import signal
from pathlib import Path

import pytest

FIT_A_LINE = Path(__file__).with_name("fit_a_line.py")
EXAMPLE = Path(__file__).parents[2] / "examples" / "digits_cluster.py"


def stop_at(folder, step):
    (folder / "draft").write_text(str(step))
    (folder / "draft").replace(folder / "last_step")


def both_train_past(run, step):
    """Wait until they do, and give the step that they have reached."""
    for worker in (0, 1):
        while (reached := int(run.expect(rf"worker {worker}\] step (\d+)")[1])) <= step:
            pass
    return reached


@pytest.mark.parametrize("mode", ["async", "sync"])
def test_training_finishes_though_each_kind_of_task_is_killed(launch, tmp_path, mode):
    stop_at(tmp_path, 10**9)
    run = launch("--ps", 2, "--workers", 2, FIT_A_LINE, mode, HEADRACE_EXECUTOR="numpy")
    step = both_train_past(run, 70)
    for victim in ["worker 1", "ps 1", "worker 0", "ps 0"]:
        os.kill(int(re.search(rf"{victim}\] +process (\d+)", run.output)[1]), signal.SIGKILL)
        run.expect_all(f"{victim} was killed by SIGKILL", rf"{victim}\] +process")
        resumed = both_train_past(run, 0)
        assert resumed > step - 25  # from the last checkpoint, not from the start
        step = both_train_past(run, resumed + 25)
    stop_at(tmp_path, last := step + 100)
    output = run.finish()
    endings = re.findall(r"ended at (\d+) with 2.00 -1.00", output)
    assert len(endings) == 2 and min(map(int, endings)) >= last
    assert output.count("Restarting it") == 4  # the other tasks recovered where they were


def test_the_example_learns(launch):
    output = launch("--ps", 2, "--workers", 2, EXAMPLE, "--steps", 300).finish()
    assert float(re.search(r"\[worker 0\] Test accuracy: ([\d.]+)%", output)[1]) > 93
    assert len(re.findall(r"Done, after \d+ steps", output)) == 2
