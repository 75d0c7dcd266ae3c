"""`SyncReplicasOptimizer`: one update from the averaged gradients of several workers."""

from __future__ import annotations

import contextlib
import threading
import weakref
from collections.abc import Iterable
from typing import Any

from headrace.base import errors, logging
from headrace.base.shapes import as_shape
from headrace.graph import (
    GraphKeys,
    IndexedSlices,
    Operation,
    Tensor,
    colocate_with,
    control_dependencies,
    name_scope,
)
from headrace.graph.scopes import device
from headrace.lib import variables
from headrace.lib.train.hooks import SessionRunHook
from headrace.lib.train.input import QueueRunner
from headrace.lib.train.optimizers.base import Optimizer, Pairs
from headrace.lib.train.supervised.manager import what_is_lacking
from headrace.ops import array, basics, state
from headrace.ops.accumulators import ConditionalAccumulator, SparseConditionalAccumulator
from headrace.ops.queues import FIFOQueue

#: How long a stop waits for an update that may be under way.
_LAST_UPDATE_SECONDS = 0.25
_POLL_SECONDS = 0.05


class SyncReplicasOptimizer(Optimizer):
    """Wraps `opt` so that each global step applies the mean of `replicas_to_aggregate` gradients.

    A worker's training op adds its gradients to accumulators beside the variables, which drop
    stale ones, and then waits for a token. A thread of the chief takes the means, applies them,
    and queues a token for every worker. `make_session_run_hook` sets that going.
    """

    def __init__(
        self,
        opt: Any,
        replicas_to_aggregate: int,
        total_num_replicas: int | None = None,
        variable_averages: Any = None,
        variables_to_average: Any = None,
        use_locking: bool = False,
        name: str = "sync_replicas",
    ) -> None:
        super().__init__(use_locking, name)
        total = replicas_to_aggregate if total_num_replicas is None else total_num_replicas
        self._opt, self._replicas_to_aggregate = opt, replicas_to_aggregate
        self._total_num_replicas = total
        self._tokens_per_step = max(total, replicas_to_aggregate)
        self._variable_averages = variable_averages
        self._variables_to_average = variables_to_average
        self._chief_queue_runner: ChiefQueueRunner | None = None

    def compute_gradients(self, *args: Any, **kwargs: Any) -> Pairs:
        """This worker's own gradients, which may be clipped before `apply_gradients`."""
        return self._opt.compute_gradients(*args, **kwargs)

    def apply_gradients(
        self, grads_and_vars: Iterable[Any], global_step: Any = None, name: str | None = None
    ) -> Any:
        """The op of a worker's step: it contributes the gradients, and waits for a token."""
        pairs = list(grads_and_vars)
        if not pairs:
            raise ValueError("Must supply at least one variable")
        if global_step is None:
            raise ValueError(
                "Global step is required to check staleness. Pass "
                "global_step=tf.train.get_or_create_global_step()."
            )
        self._global_step, dtype = global_step, global_step.dtype.base_dtype
        # Beside an ordinary op, so that a device setter leaves this variable on the worker.
        with colocate_with(basics.no_op()):
            self._local_step = local_step = variables.Variable(
                0,
                trainable=False,
                collections=[GraphKeys.LOCAL_VARIABLES],
                dtype=dtype,
                name="sync_rep_local_step",
            )
        self.local_step_init_op = state.assign(local_step, global_step)
        self.ready_for_local_init_op = variables.report_uninitialized_variables(
            variables.global_variables()
        )
        with name_scope(name, self._name):
            contributions, means, resets = self._accumulate(pairs)
            with device(global_step.device), name_scope(""):
                update = self._opt.apply_gradients(means, global_step)
                self._sync_token_queue = FIFOQueue(
                    -1, dtype, shapes=(), name="sync_token_q", shared_name="sync_token_q"
                )
                with control_dependencies(contributions):
                    token = self._sync_token_queue.dequeue()
                train_op = state.assign(local_step, token)
                self._chief_queue_runner = self._build_chief(update)
            self.chief_init_op = basics.group(self.local_step_init_op, *resets)
        return train_op

    def _accumulate(self, pairs: Pairs) -> tuple[list[Operation], Pairs, list[Operation]]:
        """The ops that add each gradient, their means, and the ops that set the step."""
        contributions, means, resets = [], [], []
        for grad, var in pairs:
            if grad is None:
                means.append((None, var))
                continue
            if not isinstance(grad, Tensor | IndexedSlices):
                raise ValueError(f"Unknown grad type! The gradient of {var.name} is {grad!r}.")
            settings = (grad.dtype, var.shape, f"{var.name}/grad_accum")
            step, count = self._local_step, self._replicas_to_aggregate
            accumulator: Any
            with device(None), device(var.device):
                if isinstance(grad, Tensor):
                    accumulator = ConditionalAccumulator(*settings)
                    contributions.append(accumulator.apply_grad(grad, step))
                    mean = accumulator.take_grad(count)
                else:
                    accumulator = SparseConditionalAccumulator(*settings)
                    contributions.append(accumulator.apply_indexed_slices_grad(grad, step))
                    mean = accumulator.take_indexed_slices_grad(count)
                    mean.values.set_shape(as_shape([None]).concatenate(var.shape[1:]))
                means.append((mean, var))
                resets.append(accumulator.set_global_step(self._global_step, "SetGlobalStep"))
        return contributions, means, resets

    def _build_chief(self, update: Operation) -> ChiefQueueRunner:
        with control_dependencies([update]):
            averaging = []
            if self._variable_averages is not None:
                averaging.append(self._variable_averages.apply(self._variables_to_average))
        with control_dependencies([update, *averaging]):
            sync_op = self._enqueue_tokens(self._tokens_per_step)
        self._farewell_op = self._enqueue_tokens(self._total_num_replicas - 1)
        # The token queue outlives the chief, so the runner is given another that it may close.
        unused = FIFOQueue(1, self._global_step.dtype.base_dtype, shapes=(), name="dummy_queue")
        return ChiefQueueRunner(unused, sync_op, self._enqueue_tokens(self._total_num_replicas))

    def _enqueue_tokens(self, count: int) -> Operation:
        with colocate_with(self._global_step):
            return self._sync_token_queue.enqueue_many([array.fill([count], self._global_step)])

    def _check_applied(self, caller: str) -> ChiefQueueRunner:
        if self._chief_queue_runner is None:
            raise ValueError(
                "SyncReplicasOptimizer.apply_gradient should be called before using "
                f"{caller}; minimize() calls it."
            )
        return self._chief_queue_runner

    def get_chief_queue_runner(self) -> QueueRunner:
        """The runner that makes the updates. The chief alone starts it."""
        return self._check_applied("get_chief_queue_runner()")

    def get_init_tokens_op(self, num_tokens: int = -1) -> Operation:
        """An op that queues the first tokens: by default, `replicas_to_aggregate` of them."""
        self._check_applied("get_init_tokens_op()")
        count = self._replicas_to_aggregate if num_tokens == -1 else num_tokens
        needed = self._replicas_to_aggregate - self._total_num_replicas
        if count < needed:
            raise ValueError(f"Too few tokens to finish the first step: {count} vs {needed}")
        return self._enqueue_tokens(count) if count > 0 else basics.no_op("no_init_tokens")

    def make_session_run_hook(self, is_chief: bool, num_tokens: int = -1) -> SessionRunHook:
        """The hook that every worker gives to its monitored session."""
        return SyncReplicasHook(self, is_chief, num_tokens)

    def get_slot(self, *args: Any, **kwargs: Any) -> Any:
        return self._opt.get_slot(*args, **kwargs)

    def get_slot_names(self, *args: Any, **kwargs: Any) -> list[str]:
        return self._opt.get_slot_names(*args, **kwargs)

    def variables(self) -> list[Any]:
        return self._opt.variables()


class ChiefQueueRunner(QueueRunner):
    """Applies one update after another.

    At the end of training its update waits for gradients that never come, until the session
    closes. So that wait is left to a daemon thread, which the coordinator does not join.
    """

    def __init__(self, queue: Any, sync_op: Operation, release_op: Operation) -> None:
        super().__init__(queue, [sync_op])
        self._release_op = release_op
        self._sessions_served: weakref.WeakSet[Any] = weakref.WeakSet()

    def create_threads(
        self, sess: Any, coord: Any = None, daemon: bool = False, start: bool = False
    ) -> list[threading.Thread]:
        """One thread; or none, while an earlier one still serves this session."""
        if sess in self._sessions_served:
            return []
        self._sessions_served.add(sess)
        thread = threading.Thread(target=self._attend, args=(sess, coord), daemon=daemon)
        if coord:
            coord.register_thread(thread)
        if start:
            thread.start()
        return [thread]

    def _attend(self, sess: Any, coord: Any) -> None:
        updater = threading.Thread(target=self._update, args=(sess, coord), daemon=True)
        updater.start()
        while updater.is_alive() and not (coord and coord.should_stop()):
            updater.join(_POLL_SECONDS)
        updater.join(_LAST_UPDATE_SECONDS)

    def _update(self, sess: Any, coord: Any) -> None:
        try:
            while not (coord and coord.should_stop()):
                sess.run(self.enqueue_ops[0])
        except Exception as error:
            if getattr(sess, "_closed", False) or (coord and coord.should_stop()):
                return
            if coord:
                coord.request_stop(error)
            else:
                logging.error("Exception in QueueRunner: %s", error)
                self.exceptions_raised.append(error)
            # Workers that wait for this update's tokens, the chief among them, must notice too.
            with contextlib.suppress(errors.OpError, RuntimeError):
                sess.run(self._release_op)
        finally:
            self._sessions_served.discard(sess)


class SyncReplicasHook(SessionRunHook):
    """Brings a worker's local step up to date and, on the chief, starts the updates."""

    def __init__(
        self, sync_optimizer: SyncReplicasOptimizer, is_chief: bool, num_tokens: int
    ) -> None:
        self._optimizer, self._is_chief, self._num_tokens = sync_optimizer, is_chief, num_tokens

    def begin(self) -> None:
        self._runner = self._optimizer._check_applied("the hook")
        if self._is_chief:
            self._init_tokens_op = self._optimizer.get_init_tokens_op(self._num_tokens)

    def after_create_session(self, session: Any, coord: Any) -> None:
        optimizer = self._optimizer
        if lack := what_is_lacking(session, optimizer.ready_for_local_init_op):
            raise RuntimeError(
                "Init operations did not make model ready for SyncReplicasOptimizer local_init. "
                f"{lack}"
            )
        if not self._is_chief:
            session.run(optimizer.local_step_init_op)
            return
        session.run(optimizer.chief_init_op)
        session.run(self._init_tokens_op)
        self._runner.create_threads(session, coord=coord, daemon=True, start=True)

    def end(self, session: Any) -> None:
        # With the chief gone no token would come, so each other worker gets one to leave by.
        if self._is_chief:
            session.run(self._optimizer._farewell_op)
