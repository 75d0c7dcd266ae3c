"""`MonitoredSession`: a session with hooks, queue runners and recovery."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self

from headrace.base import errors
from headrace.base.files import AnyPath
from headrace.graph import Graph, GraphKeys, get_default_graph
from headrace.lib.train.coordinator import Coordinator
from headrace.lib.train.supervised import wrappers
from headrace.lib.train.supervised.creators import ChiefSessionCreator, SessionCreator
from headrace.lib.train.supervised.scaffold import Scaffold

_END_OF_INPUT = (errors.OutOfRangeError, StopIteration)


class _CoordinatedCreator(SessionCreator):
    """Starts the threads of each new session, and shows it to the hooks."""

    def __init__(self, creator: SessionCreator, hooks: Sequence[Any], grace_secs: float) -> None:
        self._creator, self._hooks, self._grace_secs = creator, hooks, grace_secs
        self._graph = get_default_graph()
        self.tf_sess: Any = None
        self.coord: Any = None

    def create_session(self) -> wrappers.CoordinatedSession:
        # A recovery may come in any thread, under any default graph.
        with self._graph.as_default():
            self.tf_sess = session = self._creator.create_session()
            self.coord = coord = Coordinator(clean_stop_exception_types=[])
            hooked = wrappers.HookedSession(session, self._hooks)
            coordinated = wrappers.CoordinatedSession(hooked, coord, self._grace_secs)
            try:
                for runner in self._graph.get_collection(GraphKeys.QUEUE_RUNNERS):
                    runner.create_threads(session, coord=coord, daemon=True, start=True)
                for hook in self._hooks:
                    hook.after_create_session(session, coord)
            except BaseException:
                with contextlib.suppress(Exception):  # the first error is the one to report
                    coordinated.close()
                raise
        return coordinated


class BaseMonitoredSession:
    """What both kinds of monitored session do."""

    StepContext = wrappers.StepContext

    def __init__(
        self,
        session_creator: SessionCreator | None,
        hooks: Iterable[Any] | None,
        should_recover: bool,
        stop_grace_period_secs: float = 120,
    ) -> None:
        self._graph = get_default_graph()
        self._graph_was_finalized = self._graph.finalized
        self._hooks = list(hooks or ())
        for hook in self._hooks:
            hook.begin()
        self._coordinated_creator = creator = _CoordinatedCreator(
            session_creator or ChiefSessionCreator(), self._hooks, stop_grace_period_secs
        )
        try:
            self._sess: Any = (
                wrappers.RecoverableSession(creator) if should_recover else creator.create_session()
            )
        except BaseException:
            self._release_graph()
            raise

    @property
    def graph(self) -> Graph | None:
        session = self._tf_sess()
        return None if session is None else session.graph

    def run(
        self, fetches: Any, feed_dict: Any = None, options: Any = None, run_metadata: Any = None
    ) -> Any:
        """`Session.run`, together with whatever the hooks add."""
        return self._open_session().run(
            fetches, feed_dict=feed_dict, options=options, run_metadata=run_metadata
        )

    def run_step_fn(self, step_fn: Callable[[wrappers.StepContext], Any]) -> Any:
        """The result of `step_fn(step_context)`. A recovery calls it again from its start."""
        arguments = list(inspect.signature(step_fn).parameters.values())
        names = [a.name for a in arguments if a.name == "step_context" or a.default is a.empty]
        if names != ["step_context"]:
            raise ValueError(
                f"`step_fn` may either have one `step_context` argument, or be a method with only "
                f"that one. It has {names}."
            )
        return self._open_session().run_step_fn(step_fn, self._tf_sess)

    def should_stop(self) -> bool:
        """Whether a hook or a thread has asked to stop. The error of a thread is raised."""
        return self._sess is None or self._sess.should_stop()

    def close(self) -> None:
        """End the hooks, stop the threads and close the session."""
        self._close(end_hooks=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, exception_type: type[BaseException] | None, *details: object) -> bool:
        """The end of the input is an ordinary end, and is not raised further."""
        is_ordinary = exception_type is None or issubclass(exception_type, _END_OF_INPUT)
        self._close(end_hooks=is_ordinary)
        return is_ordinary

    def _close(self, end_hooks: bool) -> None:
        if self._sess is None:
            raise RuntimeError("Session is already closed.")
        try:
            for hook in self._hooks if end_hooks else ():
                hook.end(self._tf_sess())
        finally:
            session, self._sess = self._sess, None
            self._coordinated_creator.tf_sess = self._coordinated_creator.coord = None
            self._release_graph()
            session.close()

    def _release_graph(self) -> None:
        if not self._graph_was_finalized:
            self._graph._unsafe_unfinalize()

    def _open_session(self) -> Any:
        if self._sess is None:
            raise RuntimeError(
                "Attempted to use a closed Session. Leaving the `with` block of a monitored "
                "session closes it."
            )
        return self._sess

    def _is_closed(self) -> bool:
        return self._sess is None

    def _tf_sess(self) -> Any:
        return self._coordinated_creator.tf_sess


class MonitoredSession(BaseMonitoredSession):
    """Prepares the model, starts its queue runners, calls `hooks`, and recovers from lost tasks.

    When a run raises AbortedError or UnavailableError, `session_creator` is asked for a new
    session, and the run is repeated. The graph is read-only until the session closes.
    """

    def __init__(
        self,
        session_creator: SessionCreator | None = None,
        hooks: Iterable[Any] | None = None,
        stop_grace_period_secs: float = 120,
    ) -> None:
        super().__init__(session_creator, hooks, True, stop_grace_period_secs)


class SingularMonitoredSession(BaseMonitoredSession):
    """A monitored session for one process: it does not recover, and shows its plain session."""

    def __init__(
        self,
        hooks: Iterable[Any] | None = None,
        scaffold: Scaffold | None = None,
        master: str = "",
        config: Any = None,
        checkpoint_dir: AnyPath | None = None,
        stop_grace_period_secs: float = 120,
        checkpoint_filename_with_path: AnyPath | None = None,
    ) -> None:
        creator = ChiefSessionCreator(
            scaffold, master, config, checkpoint_dir, checkpoint_filename_with_path
        )
        super().__init__(creator, hooks, False, stop_grace_period_secs)

    def raw_session(self) -> Any:
        return self._tf_sess()
