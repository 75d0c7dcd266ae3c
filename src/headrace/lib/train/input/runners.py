"""`QueueRunner`: the threads that keep a queue filled."""

from __future__ import annotations

import contextlib
import functools
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Any

from headrace.base import errors, logging
from headrace.formats import protos
from headrace.graph import GraphKeys, Operation, defaults, get_default_graph
from headrace.ops.queues import diagnosis
from headrace.ops.queues.state import Queue
from headrace.runtime.execution.feeder import Feeder, local_resources

_POLL_SECONDS = 0.25
#: The first error of any queue runner under each coordinator.
_FAILURES: weakref.WeakKeyDictionary[Any, BaseException] = weakref.WeakKeyDictionary()


class QueueRunner:
    """Runs each of `enqueue_ops` over and over, in a thread of its own.

    The queue is closed when all have reached the end of their input. If one fails, whoever reads
    the queue gets that error, after the elements before it, and not the end of the data.
    """

    def __init__(
        self,
        queue: Any = None,
        enqueue_ops: Sequence[Any] | None = None,
        close_op: Any = None,
        cancel_op: Any = None,
        queue_closed_exception_types: Any = None,
        queue_runner_def: Any = None,
        import_scope: str | None = None,
    ) -> None:
        endings = queue_closed_exception_types
        if queue_runner_def:
            if queue or enqueue_ops:
                raise ValueError("queue_runner_def and queue are mutually exclusive.")
            queue, enqueue_ops, close_op, cancel_op, endings = _parts(
                queue_runner_def, import_scope
            )
        if not queue or not enqueue_ops:
            raise ValueError("Must provide queue and enqueue_ops.")
        if endings is not None and not (
            isinstance(endings, tuple)
            and endings
            and all(issubclass(kind, errors.OpError) for kind in endings)
        ):
            raise TypeError(
                f"queue_closed_exception_types must be a tuple of tf.errors classes, not {endings}."
            )
        self._queue, self._enqueue_ops = queue, enqueue_ops
        self._close_op = queue.close() if close_op is None else close_op
        self._cancel_op = queue.close(True) if cancel_op is None else cancel_op
        self._queue_closed_exception_types = endings or (errors.OutOfRangeError,)
        self._exceptions_raised: list[Exception] = []
        self._lock = threading.Lock()
        self._runs_per_session: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()

    @property
    def queue(self) -> Any:
        return self._queue

    @property
    def name(self) -> str:
        return self._queue.name

    @property
    def enqueue_ops(self) -> Sequence[Any]:
        return self._enqueue_ops

    @property
    def close_op(self) -> Any:
        return self._close_op

    @property
    def cancel_op(self) -> Any:
        return self._cancel_op

    @property
    def queue_closed_exception_types(self) -> tuple[type[errors.OpError], ...]:
        return self._queue_closed_exception_types

    @property
    def exceptions_raised(self) -> list[Exception]:
        """The errors of threads that had no coordinator to report to."""
        return self._exceptions_raised

    def create_threads(
        self, sess: Any, coord: Any = None, daemon: bool = False, start: bool = False
    ) -> list[threading.Thread]:
        """A thread for each op, and with `coord` one that closes the queue when it stops.

        Gives none while threads made earlier for this session are still running.
        """
        with self._lock:
            if self._runs_per_session.get(sess):
                return []
            self._runs_per_session[sess], self._exceptions_raised = len(self._enqueue_ops), []
        distinct = len(set(self._enqueue_ops))
        feeders = {op: Feeder(sess, op, distinct) for op in self._enqueue_ops}
        jobs: list[tuple[str, Callable[[], None]]] = [
            (op.name, functools.partial(self._run, sess, feeders[op], coord))
            for op in self._enqueue_ops
        ]
        if coord:
            jobs.append(("close_on_stop", functools.partial(self._close_on_stop, sess, coord)))
        threads = [
            threading.Thread(target=job, name=f"QueueRunnerThread-{self.name}-{label}")
            for label, job in jobs
        ]
        for thread in threads:
            if coord:
                coord.register_thread(thread)
            if daemon:
                thread.daemon = True
            if start:
                thread.start()
        return threads

    def _queues(self, sess: Any) -> list[Queue]:
        """Those that this runner closes, as far as they live in this process."""
        is_op = isinstance(self._close_op, Operation)
        ops = diagnosis.queues_closed_by(self._close_op) if is_op else []
        found = local_resources(sess, [op.outputs[0] for op in ops])
        return [queue for queue in found if isinstance(queue, Queue)]

    def _run(self, sess: Any, feeder: Feeder, coord: Any) -> None:
        queues: list[Queue] = []
        has_ended = False
        try:
            queues = self._queues(sess)
            for queue in queues:
                queue.is_fed = True
            while not (coord and coord.should_stop()):
                feeder.step()
        except self._queue_closed_exception_types:
            has_ended = True
        except Exception as error:
            self._fail(sess, error, queues, coord)
        finally:
            with self._lock:
                self._runs_per_session[sess] -= 1
                is_last = not self._runs_per_session[sess]
            if has_ended and is_last:
                with contextlib.suppress(errors.OpError, RuntimeError):
                    sess.run(self._close_op)

    def _fail(self, sess: Any, error: Exception, queues: list[Queue], coord: Any) -> None:
        is_cancelled = isinstance(error, errors.CancelledError | RuntimeError)
        if is_cancelled and getattr(sess, "_closed", False):
            return
        if is_cancelled and not coord and queues and all(queue.is_closed for queue in queues):
            return
        if coord and not coord.should_stop():
            _FAILURES.setdefault(coord, error)
        for queue in queues if not coord or coord in _FAILURES else ():
            queue.close(False, error)
        if coord:
            coord.request_stop(error)
        else:
            logging.error("Exception in QueueRunner: %s", error)
            with self._lock:
                self._exceptions_raised.append(error)

    def _close_on_stop(self, sess: Any, coord: Any) -> None:
        while not coord.wait_for_stop(_POLL_SECONDS):
            if getattr(sess, "_closed", False):
                return
        with contextlib.suppress(errors.OpError, RuntimeError):
            # When another runner has failed, this queue's early end is no end of data either.
            for queue in self._queues(sess) if coord in _FAILURES else ():
                queue.close(True, _FAILURES[coord])
            sess.run(self._cancel_op)

    def to_proto(self, export_scope: str | None = None) -> Any:
        """A `QueueRunnerDef`, or None if the queue is outside `export_scope`."""
        prefix = export_scope.rstrip("/") + "/" if export_scope else ""
        if not self.name.startswith(prefix):
            return None
        return protos.QueueRunnerDef(
            queue_name=self.name.removeprefix(prefix),
            enqueue_op_name=[op.name.removeprefix(prefix) for op in self._enqueue_ops],
            close_op_name=self._close_op.name.removeprefix(prefix),
            cancel_op_name=self._cancel_op.name.removeprefix(prefix),
            queue_closed_exception_types=map(
                errors.error_code_from_exception_type, self._queue_closed_exception_types
            ),
        )

    @staticmethod
    def from_proto(queue_runner_def: Any, import_scope: str | None = None) -> QueueRunner:
        return QueueRunner(queue_runner_def=queue_runner_def, import_scope=import_scope)


def _parts(proto: Any, scope: str | None) -> tuple[Any, ...]:
    def find(name: str) -> Any:
        return get_default_graph().as_graph_element(f"{scope}/{name}" if scope else name)

    endings = tuple(map(errors.exception_type_from_error_code, proto.queue_closed_exception_types))
    closers = find(proto.close_op_name), find(proto.cancel_op_name)
    return find(proto.queue_name), list(map(find, proto.enqueue_op_name)), *closers, endings or None


def add_queue_runner(qr: QueueRunner, collection: str = GraphKeys.QUEUE_RUNNERS) -> None:
    """Have `start_queue_runners` start this runner."""
    get_default_graph().add_to_collection(collection, qr)


def start_queue_runners(
    sess: Any = None,
    coord: Any = None,
    daemon: bool = True,
    start: bool = True,
    collection: str = GraphKeys.QUEUE_RUNNERS,
) -> list[threading.Thread]:
    """Make, and by default start, the threads of all the graph's queue runners."""
    if sess is None:
        sess = defaults.get_default_session()
    if sess is None:
        raise ValueError(
            "Cannot start queue runners: No default session is registered. Pass one as `sess`."
        )
    if type(sess).__name__ in ("MonitoredSession", "SingularMonitoredSession"):
        return []  # it has started them itself
    if not (hasattr(sess, "graph") and hasattr(sess, "run")):
        raise TypeError(f"sess must be a `tf.Session` object. Given class: {type(sess)}")
    with sess.graph.as_default():
        return [
            thread
            for runner in sess.graph.get_collection(collection)
            for thread in runner.create_threads(sess, coord=coord, daemon=daemon, start=start)
        ]
