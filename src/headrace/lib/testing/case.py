"""`tf.test.TestCase`."""

from __future__ import annotations

import contextlib
import os
import random
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import IO, Any

import numpy as np

from headrace.formats import protos
from headrace.graph import Graph, defaults
from headrace.lib.testing import platform
from headrace.lib.testing.assertions import Assertions
from headrace.runtime.session.session import Session

SEED = 87654321


class CheckedThread:
    """A thread whose failure fails the test that joins it."""

    def __init__(self, test: TestCase, target: Callable[[], Any]) -> None:
        self._test, self._target = test, target
        self._thread = threading.Thread(target=self._run)
        self._error: Exception | None = None
        self._joined = False

    def _run(self) -> None:
        try:
            self._target()
        except Exception as error:
            self._error = error

    def start(self) -> None:
        self._thread.start()

    def join(self) -> None:
        self._joined = True
        self._thread.join()
        if self._error is not None:
            message = f"Error in checkedThread: {self._error}"
            raise self._test.failureException(message) from self._error

    def is_alive(self) -> bool:
        return self._thread.is_alive()

    def check_termination(self) -> None:
        if not self._joined:
            self._test.fail("A checked thread was not joined.")


class CapturedWrites:
    """What has been written to a stream while it was captured."""

    def __init__(self, path: str) -> None:
        self.capture_location = path

    def contents(self) -> str:
        with open(self.capture_location) as captured:
            return captured.read()


class TestCase(Assertions):
    """Each test starts with an empty graph and the same random seeds."""

    def __init__(self, methodName: str = "runTest") -> None:
        super().__init__(methodName)
        self._threads: list[CheckedThread] = []
        self._tempdir: str | None = None
        self._cached_session: Session | None = None
        self._cached_arguments: tuple[Any, ...] = ()

    def setUp(self) -> None:
        super().setUp()
        self._ClearCachedSession()
        random.seed(SEED)
        np.random.seed(SEED)
        defaults.STACKS.graphs.clear()  # an earlier test may have failed inside `as_default`
        defaults.reset_default_graph()
        defaults.get_default_graph().seed = SEED

    def tearDown(self) -> None:
        self._ClearCachedSession()
        for thread in self._threads:
            thread.check_termination()
        super().tearDown()

    def _ClearCachedSession(self) -> None:
        if self._cached_session is not None:
            self._cached_session.close()
            self._cached_session = None

    def get_temp_dir(self) -> str:
        """A folder of this test's own, removed when the process ends."""
        self._tempdir = self._tempdir or tempfile.mkdtemp(dir=platform.get_temp_dir())
        return self._tempdir

    def evaluate(self, tensors: Any) -> Any:
        """The values, from the default session or else the test's cached one."""
        if (session := defaults.get_default_session()) is not None:
            return session.run(tensors)
        with self.test_session() as session:
            return session.run(tensors)

    @contextlib.contextmanager
    def session(
        self,
        graph: Graph | None = None,
        config: Any = None,
        use_gpu: bool = False,
        force_gpu: bool = False,
    ) -> Iterator[Session]:
        """A new default session, closed after the block. Without `use_gpu`, ops go on the CPU."""
        session = _new_session(graph, config, force_gpu)
        with session, _as_default(session, use_gpu, force_gpu):
            yield session

    def cached_session(
        self,
        graph: Graph | None = None,
        config: Any = None,
        use_gpu: bool = False,
        force_gpu: bool = False,
    ) -> AbstractContextManager[Session]:
        """Like `session`, but one session serves the whole test."""
        arguments = (graph, config, force_gpu)
        if self._cached_session is not None and self._cached_arguments != arguments:
            raise ValueError(
                "The graph, config or force_gpu differs from that of the cached session. Use "
                "self.session() for a new one."
            )
        return _as_default(self._shared_session(*arguments), use_gpu, force_gpu)

    def test_session(
        self,
        graph: Graph | None = None,
        config: Any = None,
        use_gpu: bool = False,
        force_gpu: bool = False,
    ) -> AbstractContextManager[Session]:
        """`cached_session`, or `session` when a graph is given."""
        if self._testMethodName == "test_session":  # test loaders go by the name
            self.skipTest("Not a test.")
        if graph is not None:
            return self.session(graph, config, use_gpu, force_gpu)
        return _as_default(self._shared_session(None, config, force_gpu), use_gpu, force_gpu)

    def _shared_session(self, graph: Graph | None, config: Any, force_gpu: bool) -> Session:
        if self._cached_session is None:
            self._cached_session = _new_session(graph, config, force_gpu)
            self._cached_arguments = (graph, config, force_gpu)
        return self._cached_session

    def checkedThread(
        self, target: Callable[..., Any], args: Any = None, kwargs: Any = None
    ) -> CheckedThread:
        """A thread, not yet started, in which assertions may be made."""
        self._threads.append(CheckedThread(self, lambda: target(*args or (), **kwargs or {})))
        return self._threads[-1]

    @contextlib.contextmanager
    def captureWritesToStream(self, stream: IO[str]) -> Iterator[CapturedWrites]:
        """Diverts the stream's file descriptor to a file."""
        stream.flush()
        descriptor = stream.fileno()
        diverted, path = tempfile.mkstemp(dir=self.get_temp_dir())
        original = os.dup(descriptor)
        os.dup2(diverted, descriptor)
        try:
            yield CapturedWrites(path)
        finally:
            stream.flush()
            os.dup2(original, descriptor)
            os.close(original)
            os.close(diverted)


def _new_session(graph: Graph | None, config: Any, force_gpu: bool) -> Session:
    if config is None:
        config = protos.ConfigProto(allow_soft_placement=not force_gpu)
    elif force_gpu:
        config = protos.ConfigProto.FromString(config.SerializeToString())
        config.allow_soft_placement = False
    return Session(graph=graph, config=config)


@contextlib.contextmanager
def _as_default(session: Session, use_gpu: bool, force_gpu: bool) -> Iterator[Session]:
    device = "/device:GPU:0" if force_gpu else "" if use_gpu else "/device:CPU:0"
    with session.graph.as_default(), session.as_default(), session.graph.device(device):
        yield session
