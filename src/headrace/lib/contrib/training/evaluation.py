"""Evaluating one checkpoint, or each new one as it is written."""

from __future__ import annotations

import itertools
import time
from typing import Any

from headrace.base import dtypes, logging
from headrace.graph import GraphKeys, scopes
from headrace.lib.summary import recording
from headrace.lib.summary.writer import FileWriterCache
from headrace.lib.train.hooks import FinalOpsHook, SessionRunArgs, SessionRunHook
from headrace.lib.train.saving.management import checkpoints_iterator
from headrace.lib.train.step_counter import get_or_create_global_step
from headrace.lib.train.supervised import ChiefSessionCreator, MonitoredSession
from headrace.lib.variables import get_variable, initializers
from headrace.ops import state

_PROGRESS_LINES = 10
_TIME = "%Y-%m-%d-%H:%M:%S"


def get_or_create_eval_step() -> Any:
    """The local variable that counts the runs of an evaluation."""
    if len(found := scopes.get_collection(GraphKeys.EVAL_STEP)) > 1:
        raise ValueError("Multiple tensors added to tf.GraphKeys.EVAL_STEP")
    if found:
        return found[0]
    keys = [GraphKeys.LOCAL_VARIABLES, GraphKeys.EVAL_STEP]
    zeros = initializers.Zeros()
    return get_variable("eval_step", [], dtypes.int64, zeros, trainable=False, collections=keys)


class StopAfterNEvalsHook(SessionRunHook):
    """Ends an evaluation after `num_evals` runs, unless that is None."""

    def __init__(self, num_evals: int | None, log_progress: bool = True) -> None:
        self._num_evals, self._log_progress = num_evals, log_progress

    def begin(self) -> None:
        self._eval_step = get_or_create_eval_step()

    def before_run(self, run_context: Any) -> SessionRunArgs:
        return SessionRunArgs(self._eval_step)

    def after_run(self, run_context: Any, run_values: Any) -> None:
        done, total = run_values.results, self._num_evals
        period = total // _PROGRESS_LINES if total and total >= 2 * _PROGRESS_LINES else 1
        if self._log_progress and (done % period == 0 or done == total):
            logging.info("Evaluation [%s]", done if total is None else f"{done}/{total}")
        if total is not None and done >= total:
            run_context.request_stop()


class SummaryAtEndHook(SessionRunHook):
    """Writes the summaries once, when the evaluation ends."""

    def __init__(
        self,
        log_dir: str | None = None,
        summary_writer: Any = None,
        summary_op: Any = None,
        feed_dict: Any = None,
    ) -> None:
        if log_dir is None and summary_writer is None:
            raise ValueError("One of log_dir or summary_writer should be used.")
        self._log_dir: Any = log_dir
        self._writer, self._given, self._feed_dict = summary_writer, summary_op, feed_dict

    def begin(self) -> None:
        self._summary_op = recording.merge_all() if self._given is None else self._given
        self._global_step = get_or_create_global_step()

    def end(self, session: Any) -> None:
        writer = self._writer or FileWriterCache.get(self._log_dir)
        if self._summary_op is not None:
            summary, step = session.run([self._summary_op, self._global_step], self._feed_dict)
            writer.add_summary(summary, step)
        writer.flush()


def _evaluate(checkpoints: Any, options: dict[str, Any]) -> Any:
    """Evaluate each checkpoint, and give the last values of the final ops."""
    eval_ops, eval_step = options["eval_ops"], get_or_create_eval_step()
    step = None if eval_ops is None else [eval_ops, state.assign_add(eval_step, 1)]
    final = FinalOpsHook(options["final_ops"], options["final_ops_feed_dict"])
    for checkpoint in checkpoints:
        creator = ChiefSessionCreator(
            options["scaffold"],
            options["master"],
            options["config"],
            checkpoint_filename_with_path=checkpoint,
        )
        logging.info("Starting evaluation at %s", time.strftime(_TIME))
        with MonitoredSession(creator, [*(options["hooks"] or ()), final]) as session:
            while step is not None and not session.should_stop():
                session.run(step, options["feed_dict"])
        logging.info("Finished evaluation at %s", time.strftime(_TIME))
    return final.final_ops_values


def evaluate_once(
    checkpoint_path: str,
    master: str = "",
    scaffold: Any = None,
    eval_ops: Any = None,
    feed_dict: Any = None,
    final_ops: Any = None,
    final_ops_feed_dict: Any = None,
    hooks: Any = None,
    config: Any = None,
) -> Any:
    """Restore, run `eval_ops` until a hook or the input stops it, and give `final_ops`."""
    return _evaluate([checkpoint_path], dict(locals()))


def evaluate_repeatedly(
    checkpoint_dir: str,
    master: str = "",
    scaffold: Any = None,
    eval_ops: Any = None,
    feed_dict: Any = None,
    final_ops: Any = None,
    final_ops_feed_dict: Any = None,
    eval_interval_secs: float = 60,
    hooks: Any = None,
    config: Any = None,
    max_number_of_evaluations: int | None = None,
    timeout: float | None = None,
    timeout_fn: Any = None,
) -> Any:
    """`evaluate_once` for each new checkpoint, until none comes for `timeout` seconds."""
    options = dict(locals())
    checkpoints = checkpoints_iterator(checkpoint_dir, eval_interval_secs, timeout, timeout_fn)
    return _evaluate(itertools.islice(checkpoints, max_number_of_evaluations), options)
