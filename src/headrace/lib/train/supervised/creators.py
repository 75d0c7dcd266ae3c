"""How a `MonitoredSession` gets its session, at first and after each recovery."""

from __future__ import annotations

import abc
from typing import Any

from headrace.base.files import AnyPath
from headrace.lib.train.supervised.manager import SessionManager
from headrace.lib.train.supervised.scaffold import Scaffold
from headrace.runtime.session.session import Session


class SessionCreator(abc.ABC):
    """Makes sessions whose model is ready to run."""

    @abc.abstractmethod
    def create_session(self) -> Any:
        """A new session."""


def _manager(scaffold: Scaffold) -> SessionManager:
    scaffold.finalize()
    return SessionManager(
        scaffold.local_init_op, scaffold.ready_op, scaffold.ready_for_local_init_op
    )


class ChiefSessionCreator(SessionCreator):
    """Restores the model from a checkpoint, or initializes it if there is none."""

    def __init__(
        self,
        scaffold: Scaffold | None = None,
        master: str = "",
        config: Any = None,
        checkpoint_dir: AnyPath | None = None,
        checkpoint_filename_with_path: AnyPath | None = None,
    ) -> None:
        self._scaffold, self._master, self._config = scaffold or Scaffold(), master, config
        self._checkpoint_dir = checkpoint_dir
        self._checkpoint_filename_with_path = checkpoint_filename_with_path

    def create_session(self) -> Session:
        scaffold = self._scaffold
        return _manager(scaffold).prepare_session(
            self._master,
            init_op=scaffold.init_op,
            saver=scaffold.saver,
            checkpoint_dir=self._checkpoint_dir,
            checkpoint_filename_with_path=self._checkpoint_filename_with_path,
            config=self._config,
            init_feed_dict=scaffold.init_feed_dict,
            init_fn=scaffold.init_fn,
        )


class WorkerSessionCreator(SessionCreator):
    """Waits, for up to `max_wait_secs`, until the chief has made the model ready."""

    def __init__(
        self,
        scaffold: Scaffold | None = None,
        master: str = "",
        config: Any = None,
        max_wait_secs: float = 1800,
    ) -> None:
        self._scaffold, self._master, self._config = scaffold or Scaffold(), master, config
        self._max_wait_secs = max_wait_secs

    def create_session(self) -> Session:
        manager = _manager(self._scaffold)
        return manager.wait_for_session(self._master, self._config, self._max_wait_secs)
