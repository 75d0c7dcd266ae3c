"""Slim's training loop, which runs under a `Supervisor`."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable
from typing import Any

from headrace.base import errors, gfile, logging
from headrace.formats import protos
from headrace.graph import Tensor, constant, get_default_graph, name_scope
from headrace.lib.contrib.training import steps
from headrace.lib.contrib.training.steps import (
    USE_DEFAULT,
    add_gradients_summaries,
    clip_gradient_norms,
    is_default,
    multiply_gradients,
)
from headrace.lib.summary import recording
from headrace.lib.summary.timeline import Timeline
from headrace.lib.train.optimizers import Optimizer
from headrace.lib.train.saving.saver import Saver
from headrace.lib.train.step_counter import get_or_create_global_step
from headrace.lib.train.supervised import Supervisor
from headrace.lib.train.supervised.services import SVTimerCheckpointThread
from headrace.lib.train.sync_replicas import SyncReplicasOptimizer
from headrace.lib.variables import (
    global_variables_initializer,
    local_variables_initializer,
    report_uninitialized_variables,
    tables_initializer,
)
from headrace.ops import basics, math

__all__ = [
    "add_gradients_summaries", "clip_gradient_norms", "create_train_op", "multiply_gradients",
    "train", "train_step",
]  # fmt: skip

_USE_DEFAULT = _USE_GLOBAL_STEP = USE_DEFAULT  # programs that wrap `train` pass these


def create_train_op(
    total_loss: Tensor,
    optimizer: Any,
    global_step: Any = USE_DEFAULT,
    update_ops: Any = None,
    variables_to_train: Any = None,
    clip_gradient_norm: float = 0,
    summarize_gradients: bool = False,
    gate_gradients: int = Optimizer.GATE_OP,
    aggregation_method: Any = None,
    colocate_gradients_with_ops: bool = False,
    gradient_multipliers: Any = None,
    check_numerics: bool = True,
) -> Tensor:
    """A tensor that takes one step, `UPDATE_OPS` included, and gives the loss from before it."""
    options = dict(locals())
    del options["clip_gradient_norm"], options["gradient_multipliers"]

    def transform(pairs: steps.Pairs) -> steps.Pairs:
        if gradient_multipliers:
            with name_scope("multiply_grads"):
                pairs = multiply_gradients(pairs, gradient_multipliers)
        if clip_gradient_norm > 0:
            with name_scope("clip_grads"):
                pairs = clip_gradient_norms(pairs, clip_gradient_norm)
        return pairs

    return steps.create_train_op(**options, transform_grads_fn=transform)


def train_step(
    sess: Any, train_op: Any, global_step: Any, train_step_kwargs: dict[str, Any]
) -> tuple[Any, bool]:
    """Take one step; give the loss, and whether to stop."""
    started = time.time()

    def asks(key: str) -> bool:
        return key in train_step_kwargs and sess.run(train_step_kwargs[key])

    tracing: dict[str, Any] = {}
    if "should_trace" in train_step_kwargs and "logdir" not in train_step_kwargs:
        raise ValueError("logdir must be present in train_step_kwargs when should_trace is present")
    if asks("should_trace"):
        options = protos.RunOptions(trace_level=protos.RunOptions.FULL_TRACE)
        tracing = {"options": options, "run_metadata": protos.RunMetadata()}
    loss, step = sess.run([train_op, global_step], **tracing)
    seconds = time.time() - started
    if tracing:
        _write_trace(tracing["run_metadata"], step, train_step_kwargs)
    if asks("should_log"):
        logging.info("global step %d: loss = %.4f (%.3f sec/step)", step, loss, seconds)
    return loss, asks("should_stop")


def _write_trace(metadata: Any, step: int, settings: dict[str, Any]) -> None:
    path = os.path.join(settings["logdir"], f"tf_trace-{step}.json")
    logging.info("Writing trace to %s", path)
    gfile.write_string_to_file(path, Timeline(metadata.step_stats).generate_chrome_trace_format())
    if writer := settings.get("summary_writer"):
        writer.add_run_metadata(metadata, f"run_metadata-{step}")


def _step_settings(step: Any, last: Any, log_every: int, trace_every: Any) -> dict[str, Any]:
    with name_scope("train_step"):
        settings = {"should_stop": step >= last if last else constant(False)}
        if log_every > 0:
            settings["should_log"] = math.equal(step % log_every, 0)
        if trace_every is not None:
            settings["should_trace"] = math.equal(step % trace_every, 0)
    return settings


def _wait_for_step(session: Any, global_step: Any, step: int) -> None:
    while session.run(global_step) < step:
        time.sleep(1.0)


def train(
    train_op: Any,
    logdir: Any,
    train_step_fn: Callable[..., tuple[Any, bool]] = train_step,
    train_step_kwargs: Any = USE_DEFAULT,
    log_every_n_steps: int = 1,
    graph: Any = None,
    master: str = "",
    is_chief: bool = True,
    global_step: Any = None,
    number_of_steps: int | None = None,
    init_op: Any = USE_DEFAULT,
    init_feed_dict: Any = None,
    local_init_op: Any = USE_DEFAULT,
    init_fn: Any = None,
    ready_op: Any = USE_DEFAULT,
    summary_op: Any = USE_DEFAULT,
    save_summaries_secs: float = 600,
    summary_writer: Any = USE_DEFAULT,
    startup_delay_steps: int = 0,
    saver: Any = None,
    save_interval_secs: float = 600,
    sync_optimizer: Any = None,
    session_config: Any = None,
    session_wrapper: Any = None,
    trace_every_n_steps: int | None = None,
    ignore_live_threads: bool = False,
) -> Any:
    """Train until the global step is `number_of_steps`, saving to `logdir`; give the last loss."""
    if train_op is None:
        raise ValueError("train_op cannot be None.")
    for name, is_given in {
        "summary_op": not is_default(summary_op),
        "saver": saver is not None,
        "trace_every_n_steps": trace_every_n_steps is not None,
    }.items():
        if is_given and logdir is None:
            raise ValueError(f"Cannot provide {name} because logdir=None")
    syncing = sync_optimizer if isinstance(sync_optimizer, list) else [sync_optimizer]
    syncing = [optimizer for optimizer in syncing if optimizer is not None]
    if not all(isinstance(optimizer, SyncReplicasOptimizer) for optimizer in syncing):
        raise ValueError("`sync_optimizer` must be a tf.train.SyncReplicasOptimizer.")
    if syncing and startup_delay_steps > 0:
        raise ValueError("startup_delay_steps must be zero when sync_optimizer is supplied.")
    if number_of_steps is not None and number_of_steps <= 0:
        raise ValueError("`number_of_steps` must be either None or a positive number.")

    with (graph or get_default_graph()).as_default() as graph:
        if global_step is None:
            global_step = get_or_create_global_step()
        saver = saver or Saver()
        ready_for_local_init = None
        with name_scope("init_ops"):
            if is_default(init_op):
                init_op = global_variables_initializer()
            if is_default(ready_op):
                ready_op = report_uninitialized_variables()
            if is_default(local_init_op):
                local_init_op = basics.group(local_variables_initializer(), tables_initializer())
            if syncing:
                starts = [x.chief_init_op if is_chief else x.local_step_init_op for x in syncing]
                earlier = [] if local_init_op is None else [local_init_op]
                local_init_op = basics.group(*earlier, *starts)
                ready_for_local_init = syncing[0].ready_for_local_init_op
        if is_default(summary_op):
            summary_op = recording.merge_all()
        chief_duties = [
            (x.get_chief_queue_runner(), x.get_init_tokens_op()) for x in syncing if is_chief
        ]
        if is_default(train_step_kwargs):
            trace_every = trace_every_n_steps if is_chief else None
            periods = number_of_steps, log_every_n_steps, trace_every
            train_step_kwargs = {**_step_settings(global_step, *periods), "logdir": logdir}

    supervisor = Supervisor(
        graph=graph,
        is_chief=is_chief,
        logdir=logdir,
        init_op=init_op,
        init_feed_dict=init_feed_dict,
        local_init_op=local_init_op,
        ready_for_local_init_op=ready_for_local_init,
        ready_op=ready_op,
        summary_op=summary_op,
        summary_writer=summary_writer,
        global_step=global_step,
        saver=saver,
        save_summaries_secs=save_summaries_secs,
        save_model_secs=save_interval_secs,
        init_fn=init_fn,
    )
    if summary_writer is not None and train_step_kwargs is not None:
        train_step_kwargs["summary_writer"] = supervisor.summary_writer

    def run(session: Any) -> Any:
        logging.info("Starting Session.")
        services = None
        if is_chief and logdir:
            services = supervisor.start_standard_services(session)
        elif not is_chief and startup_delay_steps > 0:
            first = min(startup_delay_steps, number_of_steps or sys.maxsize)
            _wait_for_step(session, global_step, first)
        logging.info("Starting Queues.")
        threads = supervisor.start_queue_runners(session)
        for runner, first_tokens in chief_duties:
            supervisor.start_queue_runners(session, [runner])
            session.run(first_tokens)
        loss = None
        try:
            while not supervisor.should_stop():
                loss, is_over = train_step_fn(session, train_op, global_step, train_step_kwargs)
                if is_over:
                    logging.info("Stopping Training.")
                    supervisor.request_stop()
        except errors.OutOfRangeError as error:
            logging.info("Caught OutOfRangeError. Stopping Training. %s", error)
        if logdir and is_chief:
            logging.info("Finished training! Saving model to disk.")
            supervisor.request_stop()
            for service in services or ():  # or an earlier save could end up as the latest
                if isinstance(service, SVTimerCheckpointThread):
                    service.join()
            saver.save(session, supervisor.save_path, global_step=global_step)
            supervisor.stop(threads, ignore_live_threads=ignore_live_threads)
        return loss

    loss = None
    while True:
        try:
            with supervisor.managed_session(master, session_config, False) as session:
                loss = run(session_wrapper(session) if session_wrapper else session)
            return loss
        except errors.AbortedError:  # a task restarted
            logging.info("Retrying training!")
