"""Slim's form of the evaluation loops."""

from __future__ import annotations

from typing import Any

from headrace.lib.contrib.training import evaluation
from headrace.lib.contrib.training.steps import USE_DEFAULT, is_default
from headrace.lib.summary import recording
from headrace.lib.train.saving.management import checkpoints_iterator, wait_for_new_checkpoint
from headrace.lib.train.saving.saver import Saver
from headrace.lib.train.supervised import Scaffold

__all__ = ["checkpoints_iterator", "evaluate_once", "evaluation_loop", "wait_for_new_checkpoint"]

_USE_DEFAULT = USE_DEFAULT


def _translated(given: dict[str, Any]) -> dict[str, Any]:
    """Slim's arguments, as `tf.contrib.training` takes them."""
    hooks: list[Any] = [evaluation.StopAfterNEvalsHook(given["num_evals"])]
    summary_op = recording.merge_all() if is_default(given["summary_op"]) else given["summary_op"]
    if summary_op is not None:
        feeds = given["summary_op_feed_dict"]
        hooks.append(evaluation.SummaryAtEndHook(given["logdir"], None, summary_op, feeds))
    restored = given["variables_to_restore"]
    return {
        "master": given["master"],
        "scaffold": Scaffold(
            given["initial_op"],
            given["initial_op_feed_dict"],
            given.get("init_fn"),
            saver=None if restored is None else Saver(restored),
        ),
        "eval_ops": given["eval_op"],
        "feed_dict": given["eval_op_feed_dict"],
        "final_ops": given["final_op"],
        "final_ops_feed_dict": given["final_op_feed_dict"],
        "hooks": [*hooks, *(given["hooks"] or ())],
        "config": given["session_config"],
    }


def evaluate_once(
    master: str,
    checkpoint_path: str,
    logdir: str,
    num_evals: int = 1,
    initial_op: Any = None,
    initial_op_feed_dict: Any = None,
    eval_op: Any = None,
    eval_op_feed_dict: Any = None,
    final_op: Any = None,
    final_op_feed_dict: Any = None,
    summary_op: Any = USE_DEFAULT,
    summary_op_feed_dict: Any = None,
    variables_to_restore: Any = None,
    session_config: Any = None,
    hooks: Any = None,
) -> Any:
    """Restore, run `eval_op` `num_evals` times, write the summaries and give `final_op`."""
    return evaluation.evaluate_once(checkpoint_path, **_translated(locals()))


def evaluation_loop(
    master: str,
    checkpoint_dir: str,
    logdir: str,
    num_evals: int = 1,
    initial_op: Any = None,
    initial_op_feed_dict: Any = None,
    init_fn: Any = None,
    eval_op: Any = None,
    eval_op_feed_dict: Any = None,
    final_op: Any = None,
    final_op_feed_dict: Any = None,
    summary_op: Any = USE_DEFAULT,
    summary_op_feed_dict: Any = None,
    variables_to_restore: Any = None,
    eval_interval_secs: float = 60,
    max_number_of_evaluations: int | None = None,
    session_config: Any = None,
    timeout: float | None = None,
    timeout_fn: Any = None,
    hooks: Any = None,
) -> Any:
    """`evaluate_once` for each new checkpoint."""
    return evaluation.evaluate_repeatedly(
        checkpoint_dir,
        **_translated(locals()),
        eval_interval_secs=eval_interval_secs,
        max_number_of_evaluations=max_number_of_evaluations,
        timeout=timeout,
        timeout_fn=timeout_fn,
    )
