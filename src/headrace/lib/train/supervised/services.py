"""The threads with which a chief's `Supervisor` saves checkpoints and summaries."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Any

from headrace.base import logging
from headrace.formats import protos
from headrace.lib.train.coordinator import LooperThread
from headrace.lib.train.hooks.reporting import report_step_rate

if TYPE_CHECKING:
    from headrace.lib.train.supervised.supervisor import Supervisor


class _Service(LooperThread):
    def __init__(self, sv: Supervisor, sess: Any, period: float | None) -> None:
        super().__init__(sv.coord, period)
        self._sv, self._sess = sv, sess


class SVSummaryThread(_Service):
    """Computes the summaries, and writes them."""

    def __init__(self, sv: Supervisor, sess: Any) -> None:
        super().__init__(sv, sess, sv.save_summaries_secs)

    def run_loop(self) -> None:
        sv = self._sv
        steps = [] if sv.global_step is None else [sv.global_step]
        summary, *step = self._sess.run([sv.summary_op, *steps])
        if sv.summary_writer:
            logging.info("Recording summary at step %s.", step[0] if step else None)
            sv.summary_writer.add_summary(summary, *step)


class SVStepCounterThread(_Service):
    """Reports the steps per second of `step_counter`, by default the global step."""

    def __init__(self, sv: Supervisor, sess: Any, step_counter: Any = None) -> None:
        super().__init__(sv, sess, sv.save_summaries_secs)
        self._step_counter = sv.global_step if step_counter is None else step_counter

    def _reading(self) -> tuple[int, float]:
        return int(self._sess.run(self._step_counter)), time.perf_counter()

    def start_loop(self) -> None:
        self._last_reading = self._reading()

    def run_loop(self) -> None:
        last_step, then = self._last_reading
        step, now = self._last_reading = self._reading()
        rate = (step - last_step) / (now - then)
        report_step_rate(self._step_counter, rate, step, self._sv.summary_writer)


class SVTimerCheckpointThread(_Service):
    """Saves a checkpoint."""

    def __init__(self, sv: Supervisor, sess: Any) -> None:
        super().__init__(sv, sess, sv.save_model_secs)

    def run_loop(self) -> None:
        sv = self._sv
        logging.info("Saving checkpoint to path %s", sv.save_path)
        step = None if sv.global_step is None else int(self._sess.run(sv.global_step))
        sv.saver.save(self._sess, sv.save_path, global_step=step)
        if sv.summary_writer and step is not None:
            entry = protos.SessionLog(status="CHECKPOINT", checkpoint_path=sv.save_path)
            sv.summary_writer.add_session_log(entry, step)
