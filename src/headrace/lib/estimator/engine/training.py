"""The training loop."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from headrace.base import logging
from headrace.graph import GraphKeys, get_default_graph
from headrace.lib.estimator.engine.graphs import session_config_of
from headrace.lib.estimator.engine.resuming import ResumingSaverHook, check_fit
from headrace.lib.summary import recording
from headrace.lib.train.hooks import (
    CheckpointSaverHook,
    LoggingTensorHook,
    NanTensorHook,
    StopAtStepHook,
)
from headrace.lib.train.saving.management import latest_checkpoint
from headrace.lib.train.saving.reading import load_variable
from headrace.lib.train.saving.saver import Saver
from headrace.lib.train.step_counter import get_global_step
from headrace.lib.train.supervised import MonitoredTrainingSession, Scaffold


def saved_step(model_dir: str) -> int:
    """The global step of the folder's newest checkpoint, or 0."""
    prefix = latest_checkpoint(model_dir)
    return 0 if prefix is None else int(load_variable(prefix, GraphKeys.GLOBAL_STEP))


def is_trained(model_dir: str, max_steps: int | None) -> bool:
    if max_steps is None or saved_step(model_dir) < max_steps:
        return False
    logging.info("Skipping training since max_steps has already saved.")
    return True


def stop_hooks(steps: int | None, max_steps: int | None) -> list[Any]:
    return [] if steps is None and max_steps is None else [StopAtStepHook(steps, max_steps)]


def train(
    spec: Any,
    config: Any,
    hooks: Sequence[Any],
    saving_listeners: Sequence[Any] = (),
    steps_per_run: int = 1,
) -> Any:
    """Run the default graph's `train_op` until a hook or the input ends it. Gives the last loss.

    `spec` is an `EstimatorSpec`, or has the same fields for training.
    """
    graph = get_default_graph()
    if not any(s.op.name == "loss" for s in graph.get_collection(GraphKeys.SUMMARIES)):
        recording.scalar("loss", spec.loss)
    graph.add_to_collection(GraphKeys.LOSSES, spec.loss)
    all_hooks = [*hooks, NanTensorHook(spec.loss)]
    if period := config.log_step_count_steps:
        all_hooks.append(
            LoggingTensorHook(
                {"loss": spec.loss, "step": get_global_step()}, -(-period // steps_per_run)
            )
        )
    all_hooks += spec.training_hooks

    # A copy, since a scaffold keeps the ops of the first graph that it is finalized in.
    scaffold = Scaffold(copy_from_scaffold=spec.scaffold)
    if not (scaffold.saver or graph.get_collection(GraphKeys.SAVERS)):
        check_fit(config.model_dir)
        saver = Saver(
            sharded=True,
            max_to_keep=config.keep_checkpoint_max,
            keep_checkpoint_every_n_hours=config.keep_checkpoint_every_n_hours,
            defer_build=True,
            save_relative_paths=True,
        )
        graph.add_to_collection(GraphKeys.SAVERS, saver)
    chief_hooks = list(spec.training_chief_hooks)
    savers = [h for h in (*all_hooks, *chief_hooks) if isinstance(h, CheckpointSaverHook)]
    steps = config.save_checkpoints_steps or None
    secs = None if steps else config.save_checkpoints_secs or None
    if not savers and (secs or steps):
        savers = [ResumingSaverHook(config.model_dir, secs, steps, scaffold=scaffold)]
        chief_hooks.insert(0, savers[0])
    if saving_listeners:
        if not savers:
            raise ValueError(
                "There should be a CheckpointSaverHook to use saving_listeners. Set "
                "save_checkpoints_steps or save_checkpoints_secs in the RunConfig."
            )
        known = savers[0]._listeners
        savers[0]._listeners = [*known, *(new for new in saving_listeners if new not in known)]

    loss = None
    with MonitoredTrainingSession(
        config.master,
        config.is_chief,
        config.model_dir,
        scaffold,
        all_hooks,
        chief_hooks,
        save_checkpoint_secs=0,
        save_summaries_steps=config.save_summary_steps,
        config=session_config_of(config),
        log_step_count_steps=config.log_step_count_steps,
        max_wait_secs=config.session_creation_timeout_secs,
    ) as session:
        while not session.should_stop():
            _, loss = session.run([spec.train_op, spec.loss])
    if loss is None:
        logging.warning("Training with estimator made no steps. Is the input empty?")
    logging.info("Loss for final step: %s.", loss)
    return loss
