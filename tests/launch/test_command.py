"""`headrace launch`, with tasks that only play their parts."""

import importlib.util
import json
import re
import signal
import textwrap
import time

import pytest

PRELUDE = """
import json, os, signal, subprocess, sys, time
config = json.loads(os.environ["TF_CONFIG"])
job, index = config["task"]["type"], config["task"]["index"]

def after(*names):
    while not all(map(os.path.exists, names)):
        time.sleep(0.01)

def mark(name):
    with open(name, "a") as file:
        file.write(".")
        return file.tell()
"""


@pytest.fixture
def script(tmp_path):
    def write(text):
        (tmp_path / "task.py").write_text(PRELUDE + textwrap.dedent(text))
        return "task.py"

    return write


def test_each_task_is_told_its_part(launch, script):
    name = script("""
        print(json.dumps([config, sys.argv[1:], os.environ["HEADRACE_TOKEN"]]))
        mark(f"{job}{index}")
        after("ps0", "ps1", "never" if job == "ps" else "ps0")
    """)
    roles = ("--ps", 2, "--workers", 2, "--chief", "--evaluator", "--flags")
    run = launch(*roles, name, "--ps", "a b;$HOME", "-h")
    run.finish()
    told = dict(re.fullmatch(r"\[(.*?)\] +(.*)", line).groups() for line in run.streams["stdout"])
    assert sorted(told) == ["chief 0", "evaluator 0", "ps 0", "ps 1", "worker 0", "worker 1"]
    first, _, token = json.loads(told["ps 0"])
    cluster = first["cluster"]
    assert {job: len(hosts) for job, hosts in cluster.items()} == {"ps": 2, "chief": 1, "worker": 2}
    assert len({host for hosts in cluster.values() for host in hosts}) == 5
    assert len(token) >= 32 and token not in "".join(run.streams["stderr"])
    for label, line in told.items():
        job, index = label.split()
        config, arguments, own_token = json.loads(line)
        assert config["task"] == {"type": job, "index": int(index)}
        assert (config["cluster"], own_token) == (cluster, token)
        assert arguments[:3] == ["--ps", "a b;$HOME", "-h"]
        assert set(arguments[3:]) == {
            *(f"--{each}_hosts={','.join(hosts)}" for each, hosts in cluster.items()),
            f"--job_name={job}",
            f"--task_index={index}",
        }


def test_a_given_token_is_used_and_is_on_no_command_line(launch, script):
    name = script("print(job, sys.argv[1:], os.environ['HEADRACE_TOKEN']); after('go')")
    run = launch("--ps", 0, "--workers", 0, "--master", name, HEADRACE_TOKEN="open-sesame")
    run.expect(r"master \[\] open-sesame")
    assert not any("sesame" in " ".join(process.cmdline()) for process in run.processes())
    run.process.terminate()
    run.finish(128 + signal.SIGTERM)


def test_output_keeps_its_bytes_and_its_stream(launch, script):
    name = script(r"""
        os.write(2, b"a warning\n")
        for piece in [b"caf\xe9 \xe2", b"\x82\xac\r", b"\n\n\r10%", b"\r90%\r", b"x" * 99999]:
            os.write(1, piece)
            time.sleep(0.02)
    """)
    run = launch("--ps", 0, name)
    run.finish()
    lines = ["caf\udce9 €", "", "10%", "90%", "x" * 99999]
    assert run.streams["stdout"] == [f"[worker 0] {line}" for line in lines]
    assert "[worker 0] a warning" in run.streams["stderr"]


def test_failed_tasks_are_restarted_at_their_address(launch, script):
    name = script("""
        print(config["cluster"][job])
        if mark(job) < 3:
            os.kill(os.getpid(), signal.SIGKILL) if job == "ps" else sys.exit(9)
        mark(f"{job} is up")
        after("ps is up", "never" if job == "ps" else job)
    """)
    run = launch("--max-restarts", 2, name)
    output = run.finish()
    assert "ps 0 was killed by SIGKILL. Restarting it (2 of 2)." in output
    assert "worker 0 failed with status 9. Restarting it (2 of 2)." in output
    assert (len(run.streams["stdout"]), len(set(run.streams["stdout"]))) == (6, 2)


@pytest.mark.parametrize("failing", ["ps", "worker"])
def test_a_task_that_keeps_failing_ends_the_job(launch, script, tmp_path, failing):
    name = script("""
        if job == sys.argv[1] and index == 0:
            sys.exit(mark("tries") + 40)
        after("never")
    """)
    output = launch("--workers", 2, "--max-restarts", 1, name, failing).finish(42)
    assert f"{failing} 0 failed with status 42, and has no restarts left" in output
    assert (tmp_path / "tries").read_text() == ".."


def test_an_evaluator_is_awaited_after_the_parameter_servers_have_ended(launch, script):
    name = script("""
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(mark("ended")))
        mark(job)
        after({"ps": "never", "worker": "ps", "evaluator": "ended"}[job])
    """)
    output = launch("--evaluator", name).finish()
    assert "evaluator 0 finished." in output and "Restarting" not in output


DAEMONIZING = """
    sleeper = [sys.executable, "-S", "-c", "import time; time.sleep(600)"]
    if os.fork() == 0:
        subprocess.Popen(sleeper, start_new_session=True)
        os._exit(0)
    os.wait()
    print("started", mark(job))
    after("ps", "go" if job == "worker" else "never")
"""


def test_nothing_is_left_of_a_finished_job(launch, script, tmp_path):
    stubborn = "    if job == 'ps': signal.signal(signal.SIGTERM, signal.SIG_IGN)"
    run = launch(script(stubborn + DAEMONIZING))
    run.expect_all(r"ps 0.*started", r"worker 0.*started")
    assert sum("-S" in process.info["cmdline"] for process in run.processes()) == 2
    (tmp_path / "go").touch()
    run.finish()


def test_nothing_is_left_when_the_launcher_is_killed(launch, script):
    run = launch(script(DAEMONIZING))
    run.expect_all(r"ps 0.*started", r"worker 0.*started")
    run.process.kill()
    deadline = time.monotonic() + 60
    while run.processes() and time.monotonic() < deadline:
        time.sleep(0.05)
    run.finish(-signal.SIGKILL)


def test_ctrl_c_lets_workers_save_while_the_parameter_servers_last(launch, script):
    name = script("""
        try:
            print("started")
            after("saving" if job == "ps" else "never")
            mark("served")
            after("never")
        except KeyboardInterrupt:
            mark("saving")
            after("served")
            print("saved")
            time.sleep(600 * index)
    """)
    run = launch("--workers", 2, name)
    run.expect_all(*(f"{task}.*started" for task in ["ps 0", "worker 0", "worker 1"]))
    run.process.send_signal(signal.SIGINT)
    run.expect_all("worker 0.*saved", "worker 1.*saved")
    run.process.send_signal(signal.SIGINT)
    assert "Restarting" not in run.finish(130)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["absent.py"], "there is no script 'absent.py'"),
        (["--worker", "2", "task.py"], "no such option: --worker"),
        (["--workers", "0", "task.py"], "no task would train"),
        (["--chief", "--master", "task.py"], "two names for one role"),
        (["--gpus", "1", "task.py"], "they need --ray"),
    ],
)
def test_mistakes_are_refused_before_anything_starts(launch, script, tmp_path, arguments, words):
    script("mark('started')")
    assert words in launch(*arguments).finish(2)
    assert not (tmp_path / "started").exists()


@pytest.mark.skipif(importlib.util.find_spec("ray") is not None, reason="Ray is installed")
def test_the_ray_option_names_its_extra(launch, script):
    assert "headrace[ray]" in launch("--ray", "auto", script("")).finish(2)
