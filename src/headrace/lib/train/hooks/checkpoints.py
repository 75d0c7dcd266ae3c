"""Saving checkpoints while training."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

from headrace.base import files, logging
from headrace.base.files import AnyPath
from headrace.formats import protos
from headrace.graph import Graph, GraphKeys, get_default_graph
from headrace.lib.summary.writer import FileWriterCache
from headrace.lib.train.hooks.base import SessionRunContext, SessionRunHook, SessionRunValues
from headrace.lib.train.hooks.stepping import fetch_global_step, global_step_for
from headrace.lib.train.hooks.timers import SecondOrStepTimer
from headrace.ops import exporting


def record_graph(graph: Graph, folder: str | None, writer: Any, saver: Any) -> None:
    """Write the graph as `graph.pbtxt` in `folder`, and to `writer`; either may be None."""
    nodes = graph.as_graph_def(add_shapes=True)
    if folder:
        exporting.write_graph(nodes, folder, "graph.pbtxt")
    if writer is not None:
        saver_def = saver.saver_def if saver else None
        writer.add_graph(graph)
        writer.add_meta_graph(exporting.meta_graph_def(graph, nodes, saver_def=saver_def))


class CheckpointSaverListener:
    """Is told of the saves of a `CheckpointSaverHook`. A subclass overrides what it needs."""

    def begin(self) -> None:
        """Called once, while ops can still be added to the graph."""

    def before_save(self, session: Any, global_step_value: int) -> None:
        """Called before each save."""

    def after_save(self, session: Any, global_step_value: int) -> bool | None:
        """Called after each save. A true result stops the training."""
        return None

    def end(self, session: Any, global_step_value: int) -> None:
        """Called after the last save."""


class CheckpointSaverHook(SessionRunHook):
    """Saves when a session starts, every `save_secs` or `save_steps`, and when it ends.

    It uses `saver`, the saver of `scaffold`, or the one in the SAVERS collection.
    """

    def __init__(
        self,
        checkpoint_dir: AnyPath,
        save_secs: float | None = None,
        save_steps: int | None = None,
        saver: Any = None,
        checkpoint_basename: str = "model.ckpt",
        scaffold: Any = None,
        listeners: Sequence[CheckpointSaverListener] | None = None,
    ) -> None:
        if saver is not None and scaffold is not None:
            raise ValueError("You cannot provide both saver and scaffold.")
        self._timer = SecondOrStepTimer(save_secs, save_steps)
        self._checkpoint_dir = files.as_path(checkpoint_dir)
        self._save_path = os.path.join(self._checkpoint_dir, checkpoint_basename)
        self._saver, self._scaffold = saver, scaffold
        self._listeners = listeners or []

    def begin(self) -> None:
        self._global_step_tensor = global_step_for(self)
        self._graph = get_default_graph()
        self._summary_writer = FileWriterCache.get(self._checkpoint_dir)
        for listener in self._listeners:
            listener.begin()

    before_run = fetch_global_step

    def after_create_session(self, session: Any, coord: Any) -> None:
        step = int(session.run(self._global_step_tensor))
        record_graph(self._graph, self._checkpoint_dir, self._summary_writer, self._get_saver())
        self._save(session, step)
        self._timer.update_last_triggered_step(step)

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        step = int(run_values.results)
        if self._timer.should_trigger_for_step(step):
            self._timer.update_last_triggered_step(step)
            if self._save(run_context.session, step):
                run_context.request_stop()

    def end(self, session: Any) -> None:
        step = int(session.run(self._global_step_tensor))
        if step != self._timer.last_triggered_step():
            self._save(session, step)
        for listener in self._listeners:
            listener.end(session, step)

    def _save(self, session: Any, step: int) -> bool:
        """Save, and tell whether a listener asks to stop."""
        logging.info("Saving checkpoints for %d into %s.", step, self._save_path)
        for listener in self._listeners:
            listener.before_save(session, step)
        self._write(session, step)
        entry = protos.SessionLog(status="CHECKPOINT", checkpoint_path=self._save_path)
        self._summary_writer.add_session_log(entry, step)
        requests = [listener.after_save(session, step) for listener in self._listeners]
        return any(requests)

    def _write(self, session: Any, step: int) -> None:
        self._get_saver().save(session, self._save_path, global_step=step)

    def _get_saver(self) -> Any:
        if self._scaffold is not None:
            return self._scaffold.saver
        if self._saver is None:
            savers = self._graph.get_collection(GraphKeys.SAVERS)
            if len(savers) != 1:
                raise RuntimeError(
                    f"{'More than one item' if savers else 'No items'} in collection "
                    f"{GraphKeys.SAVERS}. Give CheckpointSaverHook a saver or a scaffold."
                )
            self._saver = savers[0]
        return self._saver
