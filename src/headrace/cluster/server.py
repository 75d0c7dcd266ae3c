"""`tf.train.Server`."""

from __future__ import annotations

import atexit
import os
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

import grpc

from headrace.base import errors
from headrace.cluster import addresses, security, wire
from headrace.cluster.master_service import MasterService
from headrace.cluster.service import TaskService
from headrace.cluster.task import Task, task_name
from headrace.formats import protos
from headrace.formats.cluster_spec import ClusterSpec
from headrace.runtime.session import config as configs

STOCK_CLIENTS_VARIABLE = "HEADRACE_STOCK_CLIENTS"
_OPTIONS = [
    ("grpc.so_reuseport", 0),
    ("grpc.http2.min_ping_interval_without_data_ms", 1000),
    ("grpc.http2.max_ping_strikes", 0),
]
#: A stock client sends a whole graph or feed as one message, which protobuf limits to this.
_STOCK_MESSAGE_LIMIT = 2**31 - 1


class Server:
    """One task of a cluster. It serves until `stop` is called or its process ends."""

    def __init__(
        self,
        server_or_cluster_def: Any,
        job_name: str | None = None,
        task_index: int | None = None,
        protocol: str | None = None,
        config: Any = None,
        start: bool = True,
    ) -> None:
        definition = _definition(server_or_cluster_def, job_name, task_index, protocol, config)
        self._definition, cluster = definition, ClusterSpec(definition.cluster)
        job, index = definition.job_name, definition.task_index
        try:
            address = cluster.task_address(job, index)
        except ValueError as error:
            raise errors.InvalidArgumentError.of(f"Task {index} was not defined. {error}") from None
        addresses.check_free(address)
        serves_stock = os.environ.get(STOCK_CLIENTS_VARIABLE, "0") not in ("", "0")
        options = dict([*wire.CHANNEL_OPTIONS, *_OPTIONS])
        if serves_stock:
            options["grpc.max_receive_message_length"] = _STOCK_MESSAGE_LIMIT
        self._grpc = grpc.server(_Threads(), options=list(options.items()))  # type: ignore[arg-type]
        self._address = self._listen(address)
        tasks = {name: dict(enumerate(cluster.job_tasks(name))) for name in cluster.jobs}
        tasks[job][index] = self._address  # port 0 has now become a real one
        cluster = ClusterSpec({n: {i: a for i, a in own.items() if a} for n, own in tasks.items()})
        has_config = definition.HasField("default_session_config")
        config = definition.default_session_config if has_config else None
        self._task = Task(task_name(job, index), cluster, config)
        self._master = MasterService(self.target.decode(), serves_stock)
        self._grpc.add_generic_rpc_handlers([TaskService(self._task), self._master])
        self._started, self._stopped, self._process = False, threading.Event(), os.getpid()
        if start:
            self.start()

    def _listen(self, address: str) -> str:
        host, port = addresses.parse(address)
        try:
            if security.uses_tls():
                credentials = security.server_credentials()
                port = self._grpc.add_secure_port(addresses.join(host, port), credentials)
            else:
                port = self._grpc.add_insecure_port(addresses.join(host, port))
        except RuntimeError:
            suspect = "The TLS key may not suit the certificate, or the" * security.uses_tls()
            raise errors.UnknownError.of(
                f"Could not start gRPC server on {address}. {suspect or 'The'} port may be in use."
            ) from None
        return addresses.join(host, port)

    @staticmethod
    def create_local_server(config: Any = None, start: bool = True) -> Server:
        """A cluster of one task, on a free port of the loopback interface."""
        return Server({"localhost": ["localhost:0"]}, config=config, start=start)

    @property
    def server_def(self) -> Any:
        return self._definition

    @property
    def target(self) -> bytes:
        """What to give `tf.Session`."""
        return f"grpc://{self._address}".encode()

    def start(self) -> None:
        if self._stopped.is_set():
            raise errors.FailedPreconditionError.of("Server has stopped. Make a new one.")
        if not self._started:
            self._started = True
            self._grpc.start()
            addresses.announce(self._address, self._task)
            atexit.register(self.stop)  # which also keeps it alive when the program drops it

    def join(self) -> None:
        """Wait until the server is stopped. Ctrl-C ends the wait."""
        while not self._stopped.wait(1):
            pass

    def stop(self) -> None:
        """Drop the task's state, fail its runs, and free its port."""
        if self._stopped.is_set() or os.getpid() != self._process:
            return
        atexit.unregister(self.stop)
        addresses.announce(self._address, None)
        if not self._started:
            self._grpc.start()  # gRPC frees the ports of a running server only
        self._task.stop()
        self._grpc.stop(None).wait()
        self._master.close()
        self._stopped.set()


def _definition(given: Any, job: str | None, index: int | None, protocol: Any, config: Any) -> Any:
    definition = protos.ServerDef(protocol="grpc")
    if isinstance(given, protos.ServerDef):
        definition.MergeFrom(given)
        job = given.job_name if job is None else job
        index = given.task_index if index is None else index
    else:
        cluster = ClusterSpec(given)
        definition.cluster.CopyFrom(cluster.as_cluster_def())
        if job is None and len(cluster.jobs) != 1:
            raise ValueError(f"Must specify an explicit `job_name`, one of {cluster.jobs}.")
        job = cluster.jobs[0] if job is None else job
        if index is None and cluster.num_tasks(job) != 1:
            raise ValueError(f"Must specify an explicit `task_index` in the job {job!r}.")
        index = cluster.task_indices(job)[0] if index is None else index
    definition.job_name, definition.task_index = job, index
    definition.protocol = protocol or definition.protocol
    if definition.protocol != "grpc":
        raise errors.NotFoundError.of(
            f"No server factory registered for the protocol {definition.protocol!r}. Use 'grpc'."
        )
    if config is not None:
        configs.check(config)
        definition.default_session_config.MergeFrom(config)
    return definition


class _Threads:
    """A pool for gRPC that grows as calls block, and that never keeps the process alive."""

    def __init__(self) -> None:
        self._calls: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._idle = threading.Semaphore(0)

    def submit(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()

        def call() -> None:
            try:
                future.set_result(function(*args, **kwargs))
            except BaseException as error:
                future.set_exception(error)

        self._calls.put(call)
        if not self._idle.acquire(blocking=False):
            threading.Thread(target=self._serve, name="headrace-server", daemon=True).start()
        return future

    def _serve(self) -> None:
        while True:
            try:
                self._calls.get(timeout=30)()
                self._idle.release()
            except queue.Empty:
                if self._idle.acquire(blocking=False):
                    return
