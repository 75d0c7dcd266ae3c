import json
import socket
import subprocess
import sys

import pytest

from headrace import tf


@pytest.fixture(scope="package", autouse=True)
def token():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HEADRACE_TOKEN", "a token for these tests")
        yield


class Cluster:
    """Addresses on the loopback interface, and the tasks that a test starts at them."""

    def __init__(self, **counts):
        probes = [socket.create_server(("127.0.0.1", 0)) for _ in range(sum(counts.values()))]
        free = iter([f"127.0.0.1:{probe.getsockname()[1]}" for probe in probes])
        for probe in probes:
            probe.close()
        self.jobs = {job: [next(free) for _ in range(count)] for job, count in counts.items()}
        self._processes, self._servers = [], []

    def target(self, job, index=0):
        return "grpc://" + self.jobs[job][index]

    def spawn(self, job, index=0, *options, waits=True):
        """Start a task as a process of its own, which has never seen the test's code."""
        command = [sys.executable, "-P", "-m", "headrace", "server", "--job", job, *options]
        command += ["--task", str(index), "--cluster", json.dumps(self.jobs)]
        process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        self._processes.append(process)
        assert not waits or process.stdout.readline().startswith("Serving")
        return process

    def serve(self, job, index=0):
        """Start a task in this process."""
        self._servers.append(tf.train.Server(self.jobs, job, index))
        return self._servers[-1]

    def end(self):
        for server in self._servers:
            server.stop()
        for process in self._processes:
            process.kill()
            process.communicate()


@pytest.fixture
def make_cluster():
    made = []
    yield lambda **counts: made.append(Cluster(**counts)) or made[-1]
    for cluster in made:
        cluster.end()


@pytest.fixture(scope="module")
def running_cluster(token):
    """Two parameter servers and worker 1 elsewhere, worker 0 here, and worker 2 never started."""
    cluster = Cluster(ps=2, worker=3)
    for job, index in [("ps", 0), ("ps", 1), ("worker", 1)]:
        cluster.spawn(job, index, waits=False)
    cluster.serve("worker")
    yield cluster
    cluster.end()
