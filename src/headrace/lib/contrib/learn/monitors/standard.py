"""Monitors that stop, print, capture and save."""

from __future__ import annotations

import os
import time
from collections.abc import Collection
from typing import Any

import numpy as np

from headrace.base import logging
from headrace.formats import protos
from headrace.graph import GraphKeys, get_default_graph
from headrace.lib.contrib.learn.monitors.base import BaseMonitor, EveryN
from headrace.lib.summary.writer import FileWriterCache
from headrace.lib.train.hooks import NanLossDuringTrainingError, SecondOrStepTimer


def _output(outputs: dict[Any, Any], request: Any) -> Any:
    return outputs[request] if request in outputs else outputs[request.name]


class StopAtStep(BaseMonitor):
    """Stops at `last_step`, or after `num_steps`."""

    def __init__(self, num_steps: int | None = None, last_step: int | None = None) -> None:
        super().__init__()
        if (num_steps is None) == (last_step is None):
            raise ValueError("Exactly one of num_steps or last_step must be specified.")
        self._num_steps: Any = num_steps
        self._last_step: Any = last_step

    @property
    def run_on_all_workers(self) -> bool:
        return True

    def step_begin(self, step: int) -> list[Any]:
        if self._last_step is None:
            self._last_step = step + self._num_steps - 1
        return super().step_begin(step)

    def step_end(self, step: int, output: dict[Any, Any]) -> bool:
        super().step_end(step, output)
        return bool(step >= self._last_step)


class PrintTensor(EveryN):
    """Logs tensors, given as a list of names or a dict of them by label."""

    def __init__(self, tensor_names: Any, every_n: int = 100, first_n: int = 1) -> None:
        super().__init__(every_n, first_n)
        is_labelled = isinstance(tensor_names, dict)
        self._tensors = tensor_names if is_labelled else {name: name for name in tensor_names}

    def every_n_step_begin(self, step: int) -> list[Any]:
        return list(self._tensors.values())

    def every_n_step_end(self, step: int, outputs: dict[Any, Any]) -> None:
        shown = (f"{label} = {_output(outputs, item)!s}" for label, item in self._tensors.items())
        logging.info("Step %d: %s", step, ", ".join(shown))


class LoggingTrainable(PrintTensor):
    """Logs the trainable variables, or those of a `scope`."""

    def __init__(self, scope: str | None = None, every_n: int = 100, first_n: int = 1) -> None:
        super().__init__({}, every_n, first_n)
        self._scope = scope

    def every_n_step_begin(self, step: int) -> list[Any]:
        found = get_default_graph().get_collection(GraphKeys.TRAINABLE_VARIABLES, self._scope)
        self._tensors = {variable.name: variable.name for variable in found}
        return super().every_n_step_begin(step)


class CaptureVariable(EveryN):
    """Keeps the values of a variable, by step."""

    def __init__(self, var_name: str, every_n: int = 100, first_n: int = 1) -> None:
        super().__init__(every_n, first_n)
        self._var_name = var_name
        self._values: dict[int, Any] = {}

    @property
    def values(self) -> dict[int, Any]:
        return self._values

    def every_n_step_begin(self, step: int) -> list[Any]:
        return [self._var_name]

    def every_n_step_end(self, step: int, outputs: dict[Any, Any]) -> None:
        self._values[step] = outputs[self._var_name]


class _Writing(EveryN):
    """Writes to `summary_writer`, to `output_dir`, or else to its estimator's folder."""

    def __init__(self, every_n_steps: int, output_dir: Any, summary_writer: Any) -> None:
        super().__init__(every_n_steps)
        self._output_dir, self._summary_writer = output_dir, summary_writer

    def _write(self, summary: Any, step: int) -> None:
        folder = self._output_dir or getattr(self._estimator, "model_dir", None)
        if writer := self._summary_writer or (folder and FileWriterCache.get(folder)):
            writer.add_summary(summary, step)


class SummarySaver(_Writing):
    """Writes `summary_op`, or else that of `scaffold`, every `save_steps`."""

    def __init__(
        self,
        summary_op: Any,
        save_steps: int = 100,
        output_dir: Any = None,
        summary_writer: Any = None,
        scaffold: Any = None,
    ) -> None:
        super().__init__(save_steps, output_dir, summary_writer)
        self._summary_op, self._scaffold = summary_op, scaffold

    def every_n_step_begin(self, step: int) -> list[Any]:
        if self._summary_op is None and self._scaffold is not None:
            self._summary_op = self._scaffold.summary_op
        return [] if self._summary_op is None else [self._summary_op]

    def every_n_step_end(self, step: int, outputs: dict[Any, Any]) -> None:
        if self._summary_op is not None:
            self._write(_output(outputs, self._summary_op), step)


class StepCounter(_Writing):
    """Writes the steps per second."""

    def __init__(
        self, every_n_steps: int = 100, output_dir: Any = None, summary_writer: Any = None
    ) -> None:
        super().__init__(every_n_steps, output_dir, summary_writer)
        self._last: tuple[int, float] | None = None

    def every_n_step_end(self, current_step: int, outputs: dict[Any, Any]) -> None:
        last, self._last = self._last, (current_step, time.perf_counter())
        if last is not None:
            rate = (current_step - last[0]) / (self._last[1] - last[1])
            value = {"tag": "global_step/sec", "simple_value": rate}
            self._write(protos.Summary(value=[value]), current_step)


class CheckpointSaver(BaseMonitor):
    """Saves after the first step, every `save_secs` or `save_steps`, and at the end."""

    def __init__(
        self,
        checkpoint_dir: str,
        save_secs: float | None = None,
        save_steps: int | None = None,
        saver: Any = None,
        checkpoint_basename: str = "model.ckpt",
        scaffold: Any = None,
    ) -> None:
        super().__init__()
        self._timer = SecondOrStepTimer(save_secs, save_steps)
        self._save_path = os.path.join(checkpoint_dir, checkpoint_basename)
        self._saver, self._scaffold = saver, scaffold

    def begin(self, max_steps: int | None = None) -> None:
        super().begin(max_steps)
        self._timer.reset()
        self._last_step: int | None = None

    def post_step(self, step: int, session: Any) -> None:
        self._last_step = step
        if self._timer.should_trigger_for_step(step):
            self._save(step, session)

    def end(self, session: Any = None) -> None:
        super().end(session)
        if self._last_step is not None and self._last_step != self._timer.last_triggered_step():
            self._save(self._last_step, session)

    def _save(self, step: int, session: Any) -> None:
        logging.info("Saving checkpoints for %d into %s.", step, self._save_path)
        self._timer.update_last_triggered_step(step)
        (self._saver or self._scaffold.saver).save(session, self._save_path, global_step=step)


class NanLoss(EveryN):
    """Raises when the loss is NaN, or only stops if `fail_on_nan_loss` is false."""

    def __init__(
        self, loss_tensor: Any, every_n_steps: int = 100, fail_on_nan_loss: bool = True
    ) -> None:
        super().__init__(every_n_steps)
        self._loss_tensor, self._fail_on_nan_loss = loss_tensor, fail_on_nan_loss

    def every_n_step_begin(self, step: int) -> list[Any]:
        return [self._loss_tensor]

    def every_n_step_end(self, step: int, outputs: dict[Any, Any]) -> bool:
        if not np.isnan(_output(outputs, self._loss_tensor)).any():
            return False
        logging.warning("Model diverged with loss = NaN.")
        if self._fail_on_nan_loss:
            raise NanLossDuringTrainingError
        return True


class GraphDump(BaseMonitor):
    """Keeps the value of every tensor at every step, but for the ops of the types to ignore."""

    IGNORE_OPS = ("Const", "Assign", "Identity", "Placeholder", "RandomUniform", "Cast")

    def __init__(self, ignore_ops: Collection[str] | None = None) -> None:
        super().__init__()
        self._ignore_ops = ignore_ops or self.IGNORE_OPS
        self._data: dict[int, dict[str, Any]] = {}

    @property
    def data(self) -> dict[int, dict[str, Any]]:
        return self._data

    def begin(self, max_steps: int | None = None) -> None:
        super().begin(max_steps)
        ops = [op for op in get_default_graph().get_operations() if op.type not in self._ignore_ops]
        self._tensors = [tensor.name for op in ops for tensor in op.outputs]

    def step_begin(self, step: int) -> list[Any]:
        return super().step_begin(step) + self._tensors

    def step_end(self, step: int, output: dict[Any, Any]) -> None:
        super().step_end(step, output)
        self._data[step] = output

    def compare(
        self, other_dump: GraphDump, step: int, atol: float = 1e-6
    ) -> tuple[list[str], dict[str, Any]]:
        """The names that agree in both dumps, and the pairs of values of those that do not."""
        ours, theirs = self.data.get(step, {}), other_dump.data.get(step, {})
        matched, differing = [], {}
        for name in (name for name in ours if name in theirs):
            first, second = np.asarray(ours[name]), np.asarray(theirs[name])
            if first.dtype == object:
                continue
            if first.shape == second.shape and np.allclose(first, second, atol=atol):
                matched.append(name)
            else:
                differing[name] = first, second
        return matched, differing


def get_default_monitors(
    loss_op: Any = None,
    summary_op: Any = None,
    save_summary_steps: int = 100,
    output_dir: Any = None,
    summary_writer: Any = None,
) -> list[BaseMonitor]:
    """A monitor that logs the loss, and one that writes the summaries."""
    monitors: list[BaseMonitor] = [] if loss_op is None else [PrintTensor({"loss": loss_op.name})]
    if summary_op is not None:
        monitors.append(SummarySaver(summary_op, save_summary_steps, output_dir, summary_writer))
    return monitors
