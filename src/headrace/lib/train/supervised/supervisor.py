"""`Supervisor`: the earlier way to prepare a model, with threads in place of hooks."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from operator import attrgetter
from typing import Any

from headrace.base import files, logging
from headrace.base.files import AnyPath
from headrace.formats import protos
from headrace.graph import Graph, GraphKeys, get_default_graph
from headrace.lib import variables
from headrace.lib.summary.recording import merge_all
from headrace.lib.summary.writer import FileWriter
from headrace.lib.train.coordinator import Coordinator, LooperThread
from headrace.lib.train.hooks.checkpoints import record_graph
from headrace.lib.train.patience import Patience
from headrace.lib.train.saving.saver import Saver
from headrace.lib.train.supervised import services
from headrace.lib.train.supervised.manager import TASK_FAULTS, SessionManager
from headrace.ops import basics

USE_DEFAULT: Any = 0
_LONGEST_RECOVERY_PAUSE_SECONDS = 1


def _is_default(part: Any) -> bool:
    return isinstance(part, int) and part == USE_DEFAULT


class Supervisor:
    """Prepares a session and coordinates its threads. A chief also saves, in `logdir`.

    A part left at `USE_DEFAULT` comes from its collection, or is built; None goes without it.
    The graph is read-only afterwards.
    """

    USE_DEFAULT = USE_DEFAULT

    is_chief = property(attrgetter("_is_chief"))
    session_manager = property(attrgetter("_session_manager"))
    coord = property(attrgetter("_coord"))
    init_op = property(attrgetter("_init_op"))
    init_feed_dict = property(attrgetter("_init_feed_dict"))
    ready_op = property(attrgetter("_ready_op"))
    ready_for_local_init_op = property(attrgetter("_ready_for_local_init_op"))
    summary_op = property(attrgetter("_summary_op"))
    summary_writer = property(attrgetter("_summary_writer"))
    save_summaries_secs = property(attrgetter("_save_summaries_secs"))
    global_step = property(attrgetter("_global_step"))
    saver = property(attrgetter("_saver"))
    save_model_secs = property(attrgetter("_save_model_secs"))
    save_path = property(attrgetter("_save_path"))

    def __init__(
        self,
        graph: Graph | None = None,
        ready_op: Any = USE_DEFAULT,
        ready_for_local_init_op: Any = USE_DEFAULT,
        is_chief: bool = True,
        init_op: Any = USE_DEFAULT,
        init_feed_dict: Any = None,
        local_init_op: Any = USE_DEFAULT,
        logdir: AnyPath | None = None,
        summary_op: Any = USE_DEFAULT,
        saver: Any = USE_DEFAULT,
        global_step: Any = USE_DEFAULT,
        save_summaries_secs: float | None = 120,
        save_model_secs: float | None = 600,
        recovery_wait_secs: float = 30,
        stop_grace_secs: float = 120,
        checkpoint_basename: str = "model.ckpt",
        session_manager: SessionManager | None = None,
        summary_writer: Any = USE_DEFAULT,
        init_fn: Callable[[Any], Any] | None = None,
        local_init_run_options: Any = None,
    ) -> None:
        self._graph = graph = graph or get_default_graph()
        part = self._part
        with graph.as_default():
            report = variables.report_uninitialized_variables
            self._ready_op = part(ready_op, GraphKeys.READY_OP, report)
            self._ready_for_local_init_op = part(
                ready_for_local_init_op, GraphKeys.READY_FOR_LOCAL_INIT_OP, lambda: None
            )
            self._init_op = part(init_op, GraphKeys.INIT_OP, variables.global_variables_initializer)
            self._local_init_op = part(local_init_op, GraphKeys.LOCAL_INIT_OP, _local_init_op)
            self._saver = part(saver, GraphKeys.SAVERS, _saver)
            self._summary_op = part(summary_op, GraphKeys.SUMMARY_OP, merge_all)
            self._global_step = part(global_step, GraphKeys.GLOBAL_STEP, self._step_by_name)
        if not is_chief:
            _check_shared(graph)
        self._is_chief, self._init_feed_dict, self._init_fn = is_chief, init_feed_dict, init_fn
        self._coord, self._stop_grace_secs = Coordinator(), stop_grace_secs
        self._session_manager = session_manager or SessionManager(
            self._local_init_op,
            self._ready_op,
            self._ready_for_local_init_op,
            graph,
            recovery_wait_secs,
            local_init_run_options,
        )
        self._logdir = files.as_path(logdir) if logdir and is_chief else None
        self._save_path = self._logdir and os.path.join(self._logdir, checkpoint_basename)
        self._save_summaries_secs = save_summaries_secs if is_chief else None
        self._save_model_secs = save_model_secs if is_chief else None
        if _is_default(summary_writer):
            summary_writer = FileWriter(self._logdir) if self._logdir else None
        self._summary_writer = summary_writer if is_chief else None
        self._writer_has_graph = False
        graph.finalize()

    def _part(self, given: Any, key: str, build: Callable[[], Any]) -> Any:
        if not _is_default(given):
            return given
        if found := self._graph.get_collection(key):
            return found[0]
        part = build()
        if part is not None:
            self._graph.add_to_collection(key, part)
        return part

    def _step_by_name(self) -> Any:
        try:
            step = self._graph.get_tensor_by_name("global_step:0")
        except KeyError:
            return None
        if step.dtype.base_dtype.is_integer:
            return step
        logging.warning("Found 'global_step' is not an int type: %s", step.dtype.name)
        return None

    def prepare_or_wait_for_session(
        self,
        master: str = "",
        config: Any = None,
        wait_for_checkpoint: bool = False,
        max_wait_secs: float = 7200,
        start_standard_services: bool = True,
    ) -> Any:
        """A session whose model is ready: the chief makes it so, and the others wait for that."""
        self._coord.clear_stop()
        if self._summary_writer:
            self._summary_writer.reopen()
        if self._is_chief:
            sess = self._session_manager.prepare_session(
                master,
                init_op=self._init_op,
                saver=self._saver,
                checkpoint_dir=self._logdir,
                wait_for_checkpoint=wait_for_checkpoint,
                max_wait_secs=max_wait_secs,
                config=config,
                init_feed_dict=self._init_feed_dict,
                init_fn=self._init_fn,
            )
            writer = None if self._writer_has_graph else self._summary_writer
            record_graph(self._graph, self._logdir, writer, self._saver)
            self._writer_has_graph = True
            if start_standard_services:
                logging.info("Starting standard services.")
                self.start_standard_services(sess)
        else:
            sess = self._session_manager.wait_for_session(master, config, max_wait_secs)
        if start_standard_services:
            logging.info("Starting queue runners.")
            self.start_queue_runners(sess)
        return sess

    @contextlib.contextmanager
    def managed_session(
        self,
        master: str = "",
        config: Any = None,
        start_standard_services: bool = True,
        close_summary_writer: bool = True,
    ) -> Iterator[Any]:
        """A ready session. Afterwards the threads are stopped, and the first error is raised."""
        sess = None
        try:
            sess = self.prepare_or_wait_for_session(
                master, config, start_standard_services=start_standard_services
            )
            yield sess
        except Exception as error:
            self.request_stop(error)
        finally:
            try:
                self.stop(close_summary_writer=close_summary_writer)
            finally:
                if sess is not None:
                    sess.close()

    def start_standard_services(self, sess: Any) -> list[LooperThread] | None:
        """Start the threads that save summaries, count steps and save checkpoints."""
        if not self._is_chief:
            raise RuntimeError(
                "Only chief supervisor can start standard services, since only it writes events."
            )
        if not self._logdir:
            logging.info("There is no logdir, so no checkpoints or summaries will be saved.")
            return None
        writer, has_step = self._summary_writer, self._global_step is not None
        if writer and has_step:
            writer.add_session_log(protos.SessionLog(status="START"), sess.run(self._global_step))
        threads: list[LooperThread] = []
        if writer and self._save_summaries_secs:
            if self._summary_op is not None:
                threads.append(services.SVSummaryThread(self, sess))
            if has_step:
                threads.append(services.SVStepCounterThread(self, sess))
        if self._saver and self._save_model_secs:
            threads.append(services.SVTimerCheckpointThread(self, sess))
        for thread in threads:
            thread.start()
        return threads

    def start_queue_runners(
        self, sess: Any, queue_runners: Iterable[Any] | None = None
    ) -> list[threading.Thread]:
        """Start these runners, by default those of the graph, and give their threads."""
        if queue_runners is None:
            queue_runners = self._graph.get_collection(GraphKeys.QUEUE_RUNNERS)
        return [
            thread
            for runner in queue_runners
            for thread in runner.create_threads(sess, coord=self._coord, daemon=True, start=True)
        ]

    def loop(
        self,
        timer_interval_secs: float | None,
        target: Callable[..., Any],
        args: Any = None,
        kwargs: Any = None,
    ) -> LooperThread:
        """Call `target` in a thread, again and again, until a stop is requested."""
        return LooperThread.loop(self._coord, timer_interval_secs, target, args, kwargs)

    def stop(
        self,
        threads: Iterable[threading.Thread] | None = None,
        close_summary_writer: bool = True,
        ignore_live_threads: bool = False,
    ) -> None:
        """Stop the services, the queue runners and `threads`, and wait for them."""
        self._coord.request_stop()
        try:
            self._coord.join(threads, self._stop_grace_secs, ignore_live_threads)
        finally:
            if close_summary_writer and self._summary_writer:
                self._summary_writer.reopen()  # in case this is a second stop
                self._summary_writer.add_session_log(protos.SessionLog(status="STOP"))
                self._summary_writer.close()
                self._writer_has_graph = False

    def request_stop(self, ex: Any = None) -> None:
        self._coord.request_stop(ex)

    def should_stop(self) -> bool:
        return self._coord.should_stop()

    def stop_on_exception(self) -> AbstractContextManager[None]:
        return self._coord.stop_on_exception()

    def wait_for_stop(self) -> None:
        self._coord.wait_for_stop()

    def summary_computed(self, sess: Any, summary: Any, global_step: Any = None) -> None:
        """Write a summary that the program computed itself, by default at the current step."""
        if not self._summary_writer:
            raise RuntimeError(
                "Writing a summary requires a summary writer, which only a chief with a logdir has."
            )
        if global_step is None and self._global_step is not None:
            global_step = sess.run(self._global_step)
        self._summary_writer.add_summary(summary, global_step)

    PrepareSession = prepare_or_wait_for_session
    StartQueueRunners = start_queue_runners
    StartStandardServices = start_standard_services
    Stop = stop
    RequestStop = request_stop
    Loop = loop
    ShouldStop = should_stop
    StopOnException = stop_on_exception
    WaitForStop = wait_for_stop
    SummaryComputed = summary_computed


def _local_init_op() -> Any:
    return basics.group(variables.local_variables_initializer(), variables.tables_initializer())


def _saver() -> Saver | None:
    return Saver() if variables.global_variables() else None


def _check_shared(graph: Graph) -> None:
    """A variable with no device would be this worker's own, which the chief never initializes."""
    for op in graph.get_operations():
        if op.type in ("Variable", "VariableV2") and not op.device:
            raise ValueError(
                f"When using replicas, all Variables must have their device set: {op.name} has "
                "none. Build the model under tf.device(tf.train.replica_device_setter(...))."
            )


def basic_train_loop(
    supervisor: Supervisor,
    train_step_fn: Callable[..., Any],
    args: Any = None,
    kwargs: Any = None,
    master: str = "",
) -> None:
    """Call `train_step_fn(session, *args, **kwargs)` until the supervisor stops.

    When a task is lost or has restarted, the loop starts again with a new session.
    """
    patience = Patience(_LONGEST_RECOVERY_PAUSE_SECONDS)
    while True:
        try:
            with supervisor.managed_session(master) as sess:
                while not supervisor.should_stop():
                    train_step_fn(sess, *(args or ()), **(kwargs or {}))
            return
        except TASK_FAULTS as error:
            patience.pause(f"Recovering, with a new session, from this: {error.message}")
