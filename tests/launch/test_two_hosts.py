"""The cluster example across two hosts: network namespaces, joined by a link and to nothing else.

These take minutes, and need Linux and root. The Ray tests also need the `ray` extra.

    HEADRACE_SLOW_TESTS=1 pytest tests/launch/test_two_hosts.py
"""

import importlib.util
import json
import os
import re
import secrets
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
from launching import HEADRACE, Followed

pytestmark = pytest.mark.skipif(
    not os.environ.get("HEADRACE_SLOW_TESTS"), reason="set HEADRACE_SLOW_TESTS=1 to run it"
)
needs_ray = pytest.mark.skipif(importlib.util.find_spec("ray") is None, reason="Ray is absent")

EXAMPLE = Path(__file__).parents[2] / "examples" / "digits_cluster.py"
STEPS = 1500


class Host:
    def __init__(self, ip, folder):
        self.ip, self._folder, self._started = ip, folder, []
        # The namespace lasts as long as this process, which lasts as long as its input.
        self.holder = subprocess.Popen(
            ["unshare", "--net", "sh", "-c", "echo; exec cat"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self.holder.stdout.readline(), "cannot make a network namespace"
        self.prefix = ["nsenter", "--net", "--target", str(self.holder.pid)]

    def ip_command(self, arguments):
        return subprocess.check_output([*self.prefix, "ip", *arguments.split()], text=True)

    def start(self, *command, **variables):
        self._started.append(Followed(self._folder, [*self.prefix, *command], **variables))
        return self._started[-1]

    def close(self):
        for each in self._started:
            each.close()
        self.holder.communicate()


@pytest.fixture
def hosts(tmp_path):
    pair = Host("10.77.0.1", tmp_path), Host("10.77.0.2", tmp_path)
    pair[0].ip_command(f"link add wire type veth peer name wire netns {pair[1].holder.pid}")
    for host in pair:
        for arguments in ["link set lo up", f"addr add {host.ip}/30 dev wire", "link set wire up"]:
            host.ip_command(arguments)
        assert [route.split()[0] for route in host.ip_command("route").splitlines()] == [
            "10.77.0.0/30"
        ]
    yield pair
    for host in pair:
        host.close()


def check_learned(output):
    accuracy, step = re.search(r"Test accuracy: ([\d.]+)% at step (\d+)", output).groups()
    print(output)
    assert float(accuracy) > 95 and int(step) >= STEPS


@pytest.mark.parametrize("outage", ["until it is noticed", "a few seconds"])
def test_training_goes_on_after_the_link_is_cut(hosts, outage):
    cluster = {
        job: [f"{host.ip}:{port}" for host in hosts]
        for job, port in [("ps", 2222), ("worker", 2223)]
    }

    def start(job, index):
        config = json.dumps({"cluster": cluster, "task": {"type": job, "index": index}})
        command = [*HEADRACE, "run", EXAMPLE, "--steps", STEPS]
        return hosts[index].start(*command, TF_CONFIG=config, HEADRACE_TOKEN="for two hosts")

    _, _, *workers = [start(job, index) for job in cluster for index in (0, 1)]
    for worker in workers:
        worker.expect(r"^step")
    hosts[1].ip_command("link set wire down")
    if outage == "a few seconds":
        time.sleep(3)
    else:
        cut = time.monotonic()
        for index, worker in enumerate(workers):
            worker.expect(rf"Recovering.*job:ps.*task:{1 - index}")
        print(f"Both workers noticed within {time.monotonic() - cut:.0f} s")
    for worker in workers:
        worker.skip()
    hosts[1].ip_command("link set wire up")
    for worker in workers:
        worker.expect(r"^step")
    check_learned("\n".join(worker.finish() for worker in workers))


@pytest.fixture
def ray_nodes(hosts, monkeypatch):
    """A head on the first host and a node on the second: the address, and the two `ray start`s."""
    address = f"{hosts[0].ip}:6379"
    monkeypatch.setenv("RAY_AUTH_MODE", "token")
    monkeypatch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(16))
    # Not tmp_path, which is too long for the names of Ray's sockets.
    with tempfile.TemporaryDirectory() as scratch:
        head = ["--head", "--include-dashboard=false", f"--temp-dir={scratch}"]
        nodes = []
        for host, role in zip(hosts, [head, [f"--address={address}"]], strict=True):
            command = [Path(sys.executable).with_name("ray"), "start", "--block", *role]
            command += [f"--node-ip-address={host.ip}", "--num-cpus=2", "--disable-usage-stats"]
            nodes.append(
                host.start(*command, "--object-store-memory=100000000", PYTHONUNBUFFERED="1")
            )
            nodes[-1].expect("Ray runtime started")
        yield address, nodes
        for node in reversed(nodes):
            node.close()


def start_on_ray(launch, hosts, address, steps=STEPS):
    arguments = ["--ray", address, "--ps", 2, "--workers", 2, EXAMPLE, "--steps", steps]
    run = launch(*arguments, prefix=hosts[0].prefix)
    places = run.expect_all(r"\] +ps: .*", r"\] +worker: .*")
    assert all(host.ip in place[0] for host in hosts for place in places)
    run.expect_all(r"worker 0\] step", r"worker 1\] step")
    return run


def tasks_left(nodes):
    commands = [process.info["cmdline"] or [] for node in nodes for process in node.processes()]
    return [command for command in commands if re.search("digits_|keeper", " ".join(command))]


@needs_ray
def test_ray_trains_though_a_parameter_server_is_killed(launch, hosts, ray_nodes):
    address, nodes = ray_nodes
    run = start_on_ray(launch, hosts, address)
    assert sum(str(EXAMPLE) in command for command in tasks_left(nodes)) == 4
    os.kill(int(re.search(r"ps 1\] +Serving, as process (\d+)", run.output)[1]), signal.SIGKILL)
    run.expect("ps 1 was killed by SIGKILL. Restarting it")
    check_learned(run.finish())
    assert not tasks_left(nodes)


@needs_ray
def test_ray_moves_the_cluster_off_a_lost_node(launch, hosts, ray_nodes):
    address, nodes = ray_nodes
    run = start_on_ray(launch, hosts, address)
    nodes[1].close()
    run.expect("Restarting the whole cluster")
    assert hosts[1].ip not in run.expect(r"\] +worker: .*")[0]
    check_learned(run.finish())
    assert not tasks_left(nodes)


@needs_ray
def test_ray_leaves_nothing_when_the_launcher_is_killed(launch, hosts, ray_nodes):
    address, nodes = ray_nodes
    start_on_ray(launch, hosts, address, 10**9).process.kill()
    deadline = time.monotonic() + 60
    while tasks_left(nodes):
        assert time.monotonic() < deadline, tasks_left(nodes)
        time.sleep(0.2)
