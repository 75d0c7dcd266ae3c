"""Hooks that report on training: to the log, to event files and to traces."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from headrace.base import files, gfile, logging
from headrace.base.files import AnyPath
from headrace.formats import protos
from headrace.graph import get_default_graph
from headrace.lib.summary.timeline import Timeline
from headrace.lib.summary.writer import FileWriterCache
from headrace.lib.train.hooks.base import (
    SessionRunArgs,
    SessionRunContext,
    SessionRunHook,
    SessionRunValues,
)
from headrace.lib.train.hooks.stepping import fetch_global_step, global_step_for
from headrace.lib.train.hooks.timers import NeverTriggerTimer, SecondOrStepTimer

#: After so many runs in a row that leave the global step alone, it has probably been forgotten.
_RUNS_WITHOUT_A_STEP = 100


def report_step_rate(step_tensor: Any, rate: float, step: int, writer: Any) -> None:
    """Log the steps per second, and write them to `writer` if there is one."""
    tag = f"{step_tensor.op.name}/sec"
    if writer is not None:
        writer.add_summary(protos.Summary(value=[{"tag": tag, "simple_value": rate}]), step)
    logging.info("%s: %g", tag, rate)


class LoggingTensorHook(SessionRunHook):
    """Logs tensors, at level INFO, every `every_n_iter` runs or `every_n_secs` seconds.

    `tensors` is a list of tensors or their names, or a dict of them by label. `formatter` makes
    the line from a dict of the values.
    """

    def __init__(
        self,
        tensors: Any,
        every_n_iter: int | None = None,
        every_n_secs: float | None = None,
        at_end: bool = False,
        formatter: Callable[[dict[Any, Any]], str] | None = None,
    ) -> None:
        periods = (every_n_iter is not None) + (every_n_secs is not None)
        if periods > 1 or not (periods or at_end):
            raise ValueError(
                "either at_end and/or exactly one of every_n_iter and every_n_secs must be "
                "provided."
            )
        if every_n_iter is not None and every_n_iter <= 0:
            raise ValueError(f"invalid every_n_iter={every_n_iter}. It must be positive.")
        if isinstance(tensors, Mapping):
            self._tensors = {label: tensors[label] for label in sorted(tensors, key=str)}
        else:
            self._tensors = {tensor: tensor for tensor in tensors}
        self._timer = (
            SecondOrStepTimer(every_n_secs, every_n_iter) if periods else NeverTriggerTimer()
        )
        self._log_at_end, self._formatter = at_end, formatter

    def begin(self) -> None:
        self._timer.reset()
        self._iter_count = 0
        self._current_tensors = {label: _find(item) for label, item in self._tensors.items()}

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs | None:
        self._should_trigger = self._timer.should_trigger_for_step(self._iter_count)
        return SessionRunArgs(self._current_tensors) if self._should_trigger else None

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if self._should_trigger:
            self._log_tensors(run_values.results)
        self._iter_count += 1

    def end(self, session: Any) -> None:
        if self._log_at_end:
            self._log_tensors(session.run(self._current_tensors))

    def _log_tensors(self, tensor_values: dict[Any, Any]) -> None:
        seconds, _ = self._timer.update_last_triggered_step(self._iter_count)
        with np.printoptions(suppress=True):
            if self._formatter:
                logging.info(self._formatter(tensor_values))
                return
            line = ", ".join(f"{label!s} = {tensor_values[label]!s}" for label in self._tensors)
        if seconds is None:
            logging.info("%s", line)
        else:
            logging.info("%s (%.3f sec)", line, seconds)


def _find(item: Any) -> Any:
    """A tensor of the default graph. The name of an op with one output stands for that output."""
    graph = get_default_graph()
    if not isinstance(item, str):
        if getattr(item, "graph", None) is not graph:
            raise ValueError(f"Passed {item} should be a tensor of the current graph, or a name.")
        return item
    if ":" in item:
        return graph.as_graph_element(item)
    outputs = graph.get_operation_by_name(item).outputs
    if len(outputs) != 1:
        raise ValueError(
            f"Name {item} is ambiguous: that op has {len(outputs)} outputs. Name one of them, as "
            f"in '{item}:0'."
        )
    return outputs[0]


class StepCounterHook(SessionRunHook):
    """Reports the global steps per second, every `every_n_steps` or `every_n_secs`."""

    def __init__(
        self,
        every_n_steps: int | None = 100,
        every_n_secs: float | None = None,
        output_dir: AnyPath | None = None,
        summary_writer: Any = None,
    ) -> None:
        if (every_n_steps is None) == (every_n_secs is None):
            raise ValueError(
                "exactly one of every_n_steps and every_n_secs should be provided. For seconds, "
                "pass every_n_steps=None too."
            )
        self._timer = SecondOrStepTimer(every_n_secs, every_n_steps)
        self._output_dir, self._summary_writer = output_dir, summary_writer
        self._last_global_step: int | None = None
        self._idle_runs = 0

    def begin(self) -> None:
        self._global_step_tensor = global_step_for(self)
        if self._summary_writer is None and self._output_dir:
            self._summary_writer = FileWriterCache.get(self._output_dir)

    before_run = fetch_global_step

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        step, previous = int(run_values.results), self._last_global_step
        self._last_global_step = step
        if previous is not None and step < previous:  # back to a checkpoint
            self._timer.reset()
        if self._timer.should_trigger_for_step(step):
            seconds, steps = self._timer.update_last_triggered_step(step)
            if seconds and steps:
                self._log_and_record(steps, seconds, step)
        self._idle_runs = self._idle_runs + 1 if step == previous else 0
        if self._idle_runs == _RUNS_WITHOUT_A_STEP:
            logging.log_first_n(
                logging.WARN,
                "It seems that global step (tf.train.get_global_step) has not been increased: it "
                "has stayed at %s. Pass it to the optimizer's minimize or apply_gradients.",
                5,
                step,
            )

    def _log_and_record(self, elapsed_steps: int, elapsed_time: float, global_step: int) -> None:
        rate = elapsed_steps / elapsed_time
        report_step_rate(self._global_step_tensor, rate, global_step, self._summary_writer)


class SummarySaverHook(SessionRunHook):
    """Writes summaries with the first run, and then every `save_steps` or `save_secs`.

    They are `summary_op`, which is one tensor or a list, or those of `scaffold`.
    """

    def __init__(
        self,
        save_steps: int | None = None,
        save_secs: float | None = None,
        output_dir: AnyPath | None = None,
        summary_writer: Any = None,
        scaffold: Any = None,
        summary_op: Any = None,
    ) -> None:
        if (scaffold is None) == (summary_op is None):
            raise ValueError("Exactly one of scaffold or summary_op must be provided.")
        self._timer = SecondOrStepTimer(save_secs, save_steps)
        self._output_dir, self._summary_writer = output_dir, summary_writer
        self._scaffold, self._summary_op = scaffold, summary_op

    def begin(self) -> None:
        self._global_step_tensor = global_step_for(self)
        if self._summary_writer is None and self._output_dir:
            self._summary_writer = FileWriterCache.get(self._output_dir)
        self._next_step: int | None = None

    def after_create_session(self, session: Any, coord: Any) -> None:
        # After a recovery, the START entry tells TensorBoard to drop the steps that were lost.
        self._next_step = None

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs:
        step = self._next_step
        self._request_summary = step is None or self._timer.should_trigger_for_step(step)
        fetches = {"global_step": self._global_step_tensor}
        if self._request_summary and (summaries := self._get_summary_op()):
            fetches["summary"] = summaries
        return SessionRunArgs(fetches)

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        writer, step = self._summary_writer, int(run_values.results["global_step"])
        if writer is None:
            return
        if self._next_step is None:
            writer.add_session_log(protos.SessionLog(status="START"), step)
        if self._request_summary:
            self._timer.update_last_triggered_step(step)
            for summary in run_values.results.get("summary", ()):
                writer.add_summary(summary, step)
        self._next_step = step + 1

    def end(self, session: Any = None) -> None:
        if self._summary_writer is not None:
            self._summary_writer.flush()

    def _get_summary_op(self) -> list[Any] | None:
        given = self._scaffold.summary_op if self._summary_op is None else self._summary_op
        if given is None:
            return None
        return list(given) if isinstance(given, list | tuple) else [given]


class ProfilerHook(SessionRunHook):
    """Traces a run every `save_steps` or `save_secs`, into `timeline-STEP.json` and the events."""

    def __init__(
        self,
        save_steps: int | None = None,
        save_secs: float | None = None,
        output_dir: AnyPath = "",
        show_dataflow: bool = True,
        show_memory: bool = False,
    ) -> None:
        self._timer = SecondOrStepTimer(save_secs, save_steps)
        self._output_dir = files.as_path(output_dir) or "."
        self._show_dataflow, self._show_memory = show_dataflow, show_memory
        self._traced_steps: set[int] = set()

    def begin(self) -> None:
        self._global_step_tensor = global_step_for(self)
        self._file_writer = FileWriterCache.get(self._output_dir)
        self._next_step: int | None = None

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs:
        step = self._next_step
        self._is_tracing = step is not None and self._timer.should_trigger_for_step(step)
        options = protos.RunOptions(trace_level="FULL_TRACE") if self._is_tracing else None
        return SessionRunArgs(self._global_step_tensor, options=options)

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        step = int(run_values.results)
        if self._next_step is None:  # the first run is planned, so it is not typical
            self._timer.update_last_triggered_step(step - 1)
        self._next_step = step + 1
        if not self._is_tracing:
            return
        self._timer.update_last_triggered_step(step)
        path = os.path.join(self._output_dir, f"timeline-{step}.json")
        logging.info("Saving timeline for %d into '%s'.", step, path)
        timeline = Timeline(run_values.run_metadata.step_stats, run_context.session.graph)
        with gfile.GFile(path, "w") as file:
            file.write(
                timeline.generate_chrome_trace_format(self._show_dataflow, self._show_memory)
            )
        if step not in self._traced_steps:  # a writer takes each tag once
            self._traced_steps.add(step)
            self._file_writer.add_run_metadata(run_values.run_metadata, f"step_{step}")
