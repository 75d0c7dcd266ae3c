"""`SessionManager`: opens a session once its model is initialized, restored, or found ready."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from headrace.base import errors, files, logging
from headrace.base.compat import as_text
from headrace.base.files import AnyPath
from headrace.formats import protos
from headrace.graph import Graph, get_default_graph
from headrace.lib.train.patience import Patience
from headrace.lib.train.saving import management
from headrace.runtime.session.session import Session

#: What a run raises when a task is lost or has restarted. A new session may succeed.
TASK_FAULTS = (errors.AbortedError, errors.UnavailableError)
#: However little time is left to wait, a check of the model gets this long to answer.
_SHORTEST_CHECK_SECONDS = 5


@contextlib.contextmanager
def closed_on_error(session: Any) -> Iterator[Any]:
    try:
        yield session
    except BaseException:
        session.close()
        raise


class SessionManager:
    """The chief calls `prepare_session`, and the other workers `wait_for_session`.

    `ready_op` and `ready_for_local_init_op` give the names of what is not initialized yet.
    `local_init_op` runs in every new session. `recovery_wait_secs` is the longest pause between
    two checks; the first ones follow each other much sooner.
    """

    def __init__(
        self,
        local_init_op: Any = None,
        ready_op: Any = None,
        ready_for_local_init_op: Any = None,
        graph: Graph | None = None,
        recovery_wait_secs: float = 30,
        local_init_run_options: Any = None,
    ) -> None:
        if ready_for_local_init_op is not None and local_init_op is None:
            raise ValueError(
                "If you pass a ready_for_local_init_op you must also pass a local_init_op."
            )
        self._local_init_op, self._local_init_run_options = local_init_op, local_init_run_options
        self._ready_op, self._ready_for_local_init_op = ready_op, ready_for_local_init_op
        self._graph = graph or get_default_graph()
        self._recovery_wait_secs = recovery_wait_secs

    def prepare_session(
        self,
        master: str,
        init_op: Any = None,
        saver: Any = None,
        checkpoint_dir: AnyPath | None = None,
        checkpoint_filename_with_path: AnyPath | None = None,
        wait_for_checkpoint: bool = False,
        max_wait_secs: float = 7200,
        config: Any = None,
        init_feed_dict: Any = None,
        init_fn: Callable[[Any], Any] | None = None,
    ) -> Session:
        """A session whose model is restored or, with no checkpoint, given `init_op`, `init_fn`."""
        with closed_on_error(Session(master, self._graph, config)) as session:
            patience = max_wait_secs if wait_for_checkpoint else 0
            source = (checkpoint_dir, checkpoint_filename_with_path)
            if not self._restore(session, saver, *source, patience):
                if init_op is None and not init_fn and self._local_init_op is None:
                    raise RuntimeError(
                        "Model is not initialized and no init_op or init_fn or local_init_op was "
                        "given, and there is no checkpoint to restore."
                    )
                if init_op is not None:
                    session.run(init_op, feed_dict=init_feed_dict)
                if init_fn:
                    init_fn(session)
            done = f"Init op: {_name(init_op)}, init fn: {init_fn}"
            if lack := self._initialize_locals(session):
                raise RuntimeError(
                    f"Init operations did not make model ready for local_init. {done}, "
                    f"error: {lack}"
                )
            if lack := what_is_lacking(session, self._ready_op):
                raise RuntimeError(
                    f"Init operations did not make model ready. {done}, local_init_op: "
                    f"{_name(self._local_init_op)}, error: {lack}"
                )
            return session

    def recover_session(
        self,
        master: str,
        saver: Any = None,
        checkpoint_dir: AnyPath | None = None,
        checkpoint_filename_with_path: AnyPath | None = None,
        wait_for_checkpoint: bool = False,
        max_wait_secs: float = 7200,
        config: Any = None,
    ) -> tuple[Session, bool]:
        """A session, and whether a checkpoint was found that made its model ready."""
        with closed_on_error(Session(master, self._graph, config)) as session:
            patience = max_wait_secs if wait_for_checkpoint else 0
            source = (checkpoint_dir, checkpoint_filename_with_path)
            is_restored = self._restore(session, saver, *source, patience)
            lack = self._initialize_locals(session)
            if is_restored and (lack := lack or what_is_lacking(session, self._ready_op)):
                logging.info("Restoring the checkpoint did not make the model ready: %s", lack)
            return session, is_restored and not lack

    def wait_for_session(
        self, master: str, config: Any = None, max_wait_secs: float | None = math.inf
    ) -> Session:
        """A session, once another task has made the model ready; or DeadlineExceededError."""
        patience = Patience(self._recovery_wait_secs, max_wait_secs)
        while True:
            try:
                with closed_on_error(Session(master, self._graph, config)) as session:
                    lack = self._lack_when_joining(session, _time_limit(patience, config))
                if not lack:
                    return session
                session.close()
            except TASK_FAULTS as error:
                lack = error.message
            except errors.DeadlineExceededError as error:
                if patience.seconds_left:
                    raise
                lack = error.message
            if not patience.pause(f"Waiting for model to be ready. {lack}"):
                raise errors.DeadlineExceededError.of(
                    f"Session was not ready after waiting {max_wait_secs:g} secs. Is the chief "
                    f"running, with the same model and cluster? {lack}"
                )

    def _lack_when_joining(self, session: Session, options: Any) -> str | None:
        try:
            lack = self._initialize_locals(session, options)
        except errors.FailedPreconditionError as error:
            return _as_lack(error)
        return lack or what_is_lacking(session, self._ready_op, options)

    def _restore(
        self,
        session: Session,
        saver: Any,
        folder: AnyPath | None,
        prefix: AnyPath | None,
        max_wait_secs: float,
    ) -> bool:
        if folder and prefix:
            raise ValueError(
                "Can not provide both checkpoint_dir and checkpoint_filename_with_path."
            )
        if not saver or not (folder or prefix):
            return False
        if not folder:
            saver.restore(session, prefix)
            return True
        patience = Patience(self._recovery_wait_secs, max_wait_secs)
        while (listing := management.get_checkpoint_state(folder)) is None:
            if not patience.pause(f"Waiting for a checkpoint in {files.as_path(folder)}."):
                return False
        # If none of those listed is left, restoring the newest says so. Starting afresh would not.
        newest = management.latest_checkpoint(folder) or listing.model_checkpoint_path
        saver.restore(session, newest)
        saver.recover_last_checkpoints(listing.all_model_checkpoint_paths)
        return True

    def _initialize_locals(self, session: Session, check_options: Any = None) -> str | None:
        """Run `local_init_op`, or give what the model lacks for that."""
        if self._local_init_op is None:
            return None
        if lack := what_is_lacking(session, self._ready_for_local_init_op, check_options):
            return lack
        logging.info("Running local_init_op.")
        session.run(self._local_init_op, options=self._local_init_run_options)
        logging.info("Done running local_init_op.")
        return None


def what_is_lacking(session: Session, ready_op: Any, options: Any = None) -> str | None:
    """What keeps the model from being ready, or None."""
    if ready_op is None:
        return None
    try:
        names = session.run(ready_op, options=options)
    except errors.FailedPreconditionError as error:
        return _as_lack(error)
    # An op, or `assert_variables_initialized`, tells by not raising.
    if names is None or np.asarray(names).dtype.kind not in "OS" or not np.size(names):
        return None
    return "Variables not initialized: " + ", ".join(map(as_text, np.ravel(names)))


def _as_lack(error: errors.FailedPreconditionError) -> str:
    if "uninitialized" not in error.message:
        raise error
    return error.message


def _time_limit(patience: Patience, config: Any) -> Any:
    """Options that keep a check from waiting for an absent task after the time is up."""
    if math.isinf(patience.seconds_left):
        return None
    milliseconds = math.ceil(1000 * max(patience.seconds_left, _SHORTEST_CHECK_SECONDS))
    own = config.operation_timeout_in_ms if config else 0
    return protos.RunOptions(timeout_in_ms=min(milliseconds, own) if own > 0 else milliseconds)


def _name(op: Any) -> str:
    return str(getattr(op, "name", op))
