"""The layers of a `MonitoredSession`: recovery, around threads, around hooks, around a session.

Programs reach the plain session by following `_sess` inward, so each layer keeps that name.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from headrace.base import logging
from headrace.formats import protos
from headrace.lib.train.coordinator import Coordinator
from headrace.lib.train.hooks import SessionRunArgs, SessionRunContext, SessionRunValues
from headrace.lib.train.patience import Patience
from headrace.lib.train.supervised.manager import TASK_FAULTS

_LONGEST_RECOVERY_PAUSE_SECONDS = 5


class StepContext:
    """What the function given to `run_step_fn` works with."""

    def __init__(self, session: Any, run_with_hooks_fn: Callable[..., Any]) -> None:
        self._session, self._run_with_hooks_fn = session, run_with_hooks_fn

    @property
    def session(self) -> Any:
        """The plain session, whose runs call no hooks."""
        return self._session

    def run_with_hooks(self, *args: Any, **kwargs: Any) -> Any:
        return self._run_with_hooks_fn(*args, **kwargs)

    def request_stop(self) -> NoReturn:
        """Leave the function, and the `with` block of its session."""
        raise StopIteration("step_fn has requested the iterations to stop.")


class WrappedSession:
    """Passes runs on to a session, and knows when to stop."""

    def __init__(self, sess: Any) -> None:
        self._sess = sess

    @property
    def graph(self) -> Any:
        return self._sess.graph

    @property
    def sess_str(self) -> Any:
        return self._sess.sess_str

    def should_stop(self) -> bool:
        if self._sess is None or self._check_stop():
            return True
        return isinstance(self._sess, WrappedSession) and self._sess.should_stop()

    def _check_stop(self) -> bool:
        """Whether this layer has a reason of its own to stop."""
        return False

    def close(self) -> None:
        session, self._sess = self._sess, None
        if session is not None:
            with contextlib.suppress(*TASK_FAULTS):  # what is lost needs no closing
                session.close()

    def run(self, *args: Any, **kwargs: Any) -> Any:
        return self._sess.run(*args, **kwargs)

    def run_step_fn(self, step_fn: Callable[[StepContext], Any], raw: Callable[[], Any]) -> Any:
        """`raw()` gives the current plain session."""
        return step_fn(StepContext(raw(), self.run))


class HookedSession(WrappedSession):
    """Calls hooks around each run, and merges what they ask for into it."""

    def __init__(self, sess: Any, hooks: Sequence[Any]) -> None:
        super().__init__(sess)
        self._hooks = hooks
        self._should_stop = False

    def _check_stop(self) -> bool:
        return self._should_stop

    def run(
        self, fetches: Any, feed_dict: Any = None, options: Any = None, run_metadata: Any = None
    ) -> Any:
        if self.should_stop():
            raise RuntimeError(
                "Run called even after should_stop requested. Loop on `while not "
                "sess.should_stop()`, and leave last computations to a FinalOpsHook."
            )
        context = SessionRunContext(SessionRunArgs(fetches, feed_dict), self._sess)
        # A copy, or the trace that a hook asks for once would stay on in the caller's options.
        merged = protos.RunOptions()
        if options is not None:
            merged.CopyFrom(options)
        wanted: dict[Any, Any] = {"caller": fetches}
        added_feeds: dict[Any, Any] = {}
        for index, hook in enumerate(self._hooks):
            request = hook.before_run(context)
            if request is None:
                continue
            if request.fetches is not None:
                wanted[index] = request.fetches
            if request.feed_dict:
                added_feeds = _joined(added_feeds, request.feed_dict, "two hooks")
            if request.options is not None:
                _merge_options(merged, request.options)
        if added_feeds:
            feed_dict = _joined(feed_dict or {}, added_feeds, "a SessionRunHook and user")
        if run_metadata is None:
            run_metadata = protos.RunMetadata()
        results = self._sess.run(
            fetches=wanted, feed_dict=feed_dict, options=merged, run_metadata=run_metadata
        )
        for index, hook in enumerate(self._hooks):
            hook.after_run(context, SessionRunValues(results.get(index), merged, run_metadata))
        self._should_stop = self._should_stop or context.stop_requested
        return results["caller"]


def _joined(feeds: Any, others: Any, feeders: str) -> dict[Any, Any]:
    if twice := [key for key in others if key in feeds]:
        raise RuntimeError(f"Same tensor is fed by {feeders}. Conflict(s): {twice}")
    return {**feeds, **others}


def _merge_options(options: Any, added: Any) -> None:
    """The deeper trace and the longer timeout win."""
    numbers = ("trace_level", "timeout_in_ms", "inter_op_thread_pool")
    largest = {name: max(getattr(options, name), getattr(added, name)) for name in numbers}
    options.MergeFrom(added)
    for name, value in largest.items():
        setattr(options, name, value)


class CoordinatedSession(WrappedSession):
    """Stops with the threads of a coordinator, raises their errors, and joins them on closing."""

    def __init__(self, sess: Any, coord: Coordinator, stop_grace_period_secs: float = 120) -> None:
        super().__init__(sess)
        self._coord, self._stop_grace_period_secs = coord, stop_grace_period_secs

    def _check_stop(self) -> bool:
        is_stopping = self._coord.should_stop()
        self._coord.raise_requested_exception()
        return is_stopping

    def close(self) -> None:
        self._coord.request_stop()
        try:
            self._coord.join(
                stop_grace_period_secs=self._stop_grace_period_secs, ignore_live_threads=True
            )
        finally:
            super().close()

    def run(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return self._sess.run(*args, **kwargs)
        except TASK_FAULTS:
            raise
        except Exception:
            # A thread that fails closes its queue: its error is the cause of this one.
            self._coord.raise_requested_exception()
            raise


class RecoverableSession(WrappedSession):
    """Replaces its session whenever a task is lost or has restarted, and tries again."""

    def __init__(self, sess_creator: Any) -> None:
        super().__init__(None)
        self._sess_creator = sess_creator
        self._is_closed = False
        self._attempt(lambda: None)

    def _attempt(self, action: Callable[[], Any]) -> Any:
        patience, told = None, None
        while True:
            try:
                if self._sess is None:
                    self._sess = self._sess_creator.create_session()
                return action()
            except TASK_FAULTS as error:
                fault = error.message
            if fault != told:
                logging.warning("Recovering, with a new session, from this: %s", told := fault)
            super().close()
            patience = patience or Patience(_LONGEST_RECOVERY_PAUSE_SECONDS)
            patience.pause(f"Waiting to recover from this: {fault}")

    def should_stop(self) -> bool:
        def ask() -> bool:
            return isinstance(self._sess, WrappedSession) and self._sess.should_stop()

        return self._is_closed or self._attempt(ask)

    def close(self) -> None:
        self._is_closed = True
        super().close()

    def run(
        self, fetches: Any, feed_dict: Any = None, options: Any = None, run_metadata: Any = None
    ) -> Any:
        return self._attempt(
            lambda: self._sess.run(
                fetches, feed_dict=feed_dict, options=options, run_metadata=run_metadata
            )
        )

    def run_step_fn(self, step_fn: Callable[[StepContext], Any], raw: Callable[[], Any]) -> Any:
        """The whole function is repeated, so its own runs do not recover one by one."""
        return self._attempt(lambda: step_fn(StepContext(raw(), self._sess.run)))
