"""What a hook is, and what it is handed around each run."""

from __future__ import annotations

from typing import Any, NamedTuple


class SessionRunArgs(NamedTuple):
    """What a hook adds to a run."""

    fetches: Any
    feed_dict: Any = None
    options: Any = None


class SessionRunValues(NamedTuple):
    """What a run gave for one hook. `results` has the form of the hook's fetches."""

    results: Any
    options: Any
    run_metadata: Any


class SessionRunContext:
    """One run, as all its hooks see it."""

    def __init__(self, original_args: SessionRunArgs, session: Any) -> None:
        self._original_args, self._session = original_args, session
        self._stop_requested = False

    @property
    def original_args(self) -> SessionRunArgs:
        """What the program itself asked for."""
        return self._original_args

    @property
    def session(self) -> Any:
        """The plain session, whose runs call no hooks."""
        return self._session

    @property
    def stop_requested(self) -> bool:
        return self._stop_requested

    def request_stop(self) -> None:
        """Make `should_stop()` true once this run is over."""
        self._stop_requested = True


class SessionRunHook:
    """Takes part in the life of a `MonitoredSession`. A subclass overrides what it needs."""

    def begin(self) -> None:
        """Called once, while ops can still be added to the graph."""

    def after_create_session(self, session: Any, coord: Any) -> None:
        """Called with each session once it is ready: the first, and those after a recovery."""

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs | None:
        """Gives what to add to the coming run, if anything."""
        return None

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        """Called after a run that raised nothing."""

    def end(self, session: Any) -> None:
        """Called before the session closes, unless an error closes it."""
