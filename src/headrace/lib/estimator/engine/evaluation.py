"""The evaluation loop, and the record of its results."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from google.protobuf.message import DecodeError

from headrace.base import logging, nest
from headrace.formats import protos
from headrace.graph import GraphKeys
from headrace.graph.attrs import make_tensor_proto
from headrace.lib.estimator.engine.graphs import session_config_of, warn_if_endless
from headrace.lib.estimator.spec import LOSS_METRIC_KEY
from headrace.lib.metrics import mean
from headrace.lib.summary.writer import FileWriterCache
from headrace.lib.train.hooks import FinalOpsHook, SessionRunHook
from headrace.lib.train.step_counter import get_global_step
from headrace.lib.train.supervised import ChiefSessionCreator, MonitoredSession, Scaffold
from headrace.ops import basics

_PROGRESS_LINES = 10


def eval_dir(model_dir: str, name: str | None) -> str:
    return os.path.join(model_dir, f"eval_{name}" if name else "eval")


class Evaluation(NamedTuple):
    """An evaluation, built in the default graph."""

    #: The value and the update of each metric, by name.
    metrics: Mapping[str, Any]
    scaffold: Scaffold | None
    hooks: Sequence[Any]
    #: How often the updates run. With None, until a hook or the input ends it.
    runs: int | None


def with_loss(metrics: Mapping[str, Any], loss: Any) -> dict[str, Any]:
    if LOSS_METRIC_KEY in metrics:
        raise ValueError(
            'Metric with name "loss" is not allowed, because Estimator already defines a default '
            "metric with the same name."
        )
    return {**metrics, LOSS_METRIC_KEY: mean(loss)}


class _StopAfterRunsHook(SessionRunHook):
    def __init__(self, runs: int, log_progress: bool) -> None:
        self._runs, self._done, self._log_progress = runs, 0, log_progress

    def after_run(self, run_context: Any, run_values: Any) -> None:
        self._done += 1
        period = self._runs // _PROGRESS_LINES if self._runs >= 2 * _PROGRESS_LINES else 1
        if self._log_progress and (self._done % period == 0 or self._done == self._runs):
            logging.info("Evaluation [%d/%d]", self._done, self._runs)
        if self._done >= self._runs:
            run_context.request_stop()


def evaluate(
    evaluation: Evaluation,
    config: Any,
    checkpoint: str | None,
    output_dir: str,
    log_progress: bool = True,
) -> dict[str, Any]:
    """Update the metrics batch by batch; then record them, and give them."""
    metrics, scaffold, hooks, steps = evaluation
    if GraphKeys.GLOBAL_STEP in metrics:
        raise ValueError(
            "Metric with name `global_step` is not allowed, because Estimator already defines a "
            "default metric with the same name."
        )
    update = basics.group(*nest.flatten([metrics[name][1] for name in sorted(metrics)]))
    values = {name: value for name, (value, _) in metrics.items()}
    final = FinalOpsHook({**values, GraphKeys.GLOBAL_STEP: get_global_step()})
    if steps is None and not hooks:
        warn_if_endless("evaluate never ends: pass steps=1.")
    stop = [] if steps is None else [_StopAfterRunsHook(steps, log_progress)]
    creator = ChiefSessionCreator(
        Scaffold(copy_from_scaffold=scaffold),
        config.evaluation_master,
        session_config_of(config),
        checkpoint_filename_with_path=checkpoint,
    )
    logging.info("Starting evaluation at %s", time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()))
    batches = 0
    with MonitoredSession(creator, [*hooks, *stop, final]) as session:
        while not session.should_stop():
            session.run(update)
            batches += 1
    if not batches:
        logging.warning("The evaluation saw no batch, so its metrics mean nothing: no input came.")
    logging.info("Finished evaluation at %s", time.strftime("%Y-%m-%d-%H:%M:%S", time.gmtime()))
    write_results(output_dir, final.final_ops_values, checkpoint)
    return final.final_ops_values


def write_results(output_dir: str, results: Mapping[str, Any], checkpoint: str | None) -> None:
    """Log the results, and write them as summaries for TensorBoard and for early stopping."""
    step = results[GraphKeys.GLOBAL_STEP]
    shown = [f"{k} = {v!s}" for k, v in sorted(results.items()) if not isinstance(v, bytes)]
    logging.info("Saving dict for global step %d: %s", step, ", ".join(shown))
    summary = protos.Summary()
    for name, value in results.items():
        if name != GraphKeys.GLOBAL_STEP and value is not None:
            _add_value(summary, name, value)
    writer = FileWriterCache.get(output_dir)
    writer.add_summary(summary, step)
    if checkpoint:
        logging.info("Saving 'checkpoint_path' summary for global step %d: %s", step, checkpoint)
        tensor = {"dtype": "DT_STRING", "tensor_shape": {}, "string_val": [os.fsencode(checkpoint)]}
        value = {"tag": "checkpoint_path", "tensor": tensor}
        writer.add_summary(protos.Summary(value=[value]), step)
    writer.flush()


def _add_value(summary: Any, name: str, value: Any) -> None:
    if isinstance(value, bytes):  # a summary op's result
        try:
            parts = protos.Summary.FromString(value).value
        except DecodeError:
            logging.warning("Skipping summary for %s, cannot parse string to Summary.", name)
            return
        for number, part in enumerate(parts):
            part.tag = f"{name}/{number}"
            summary.value.append(part)
    elif isinstance(value, np.ndarray | np.generic | float | int):
        array = np.asarray(value)
        if not array.ndim and array.dtype.kind in "biuf":
            summary.value.add(tag=name, simple_value=float(array))
        else:
            summary.value.add(tag=name, node_name=name, tensor=make_tensor_proto(array))
