"""What the model function of a `TPUEstimator` returns."""

from __future__ import annotations

from collections import namedtuple
from collections.abc import Callable, Iterable
from typing import Any, Self

from headrace.lib.estimator import EstimatorSpec, ModeKeys
from headrace.lib.estimator.spec import checked_hooks
from headrace.lib.train.hooks import SessionRunArgs, SessionRunHook

HostCall = tuple[Callable[..., Any], Any]


def call_on(function: Callable[..., Any], tensors: Any) -> Any:
    return function(**tensors) if isinstance(tensors, dict) else function(*tensors)


def _check_host_call(call: Any, name: str) -> None:
    if call is None:
        return
    if not isinstance(call, tuple | list) or len(call) != 2:
        raise ValueError(f"{name} should be a pair of a function and its tensors, not {call!r}.")
    if not callable(call[0]):
        raise TypeError(f"{name}[0] should be callable.")
    if not isinstance(call[1], tuple | list | dict):
        raise ValueError(f"{name}[1] should be tuple or list, or dict.")


class _HostCallHook(SessionRunHook):
    def __init__(self, ops: Any) -> None:
        self._ops = ops

    def before_run(self, run_context: Any) -> SessionRunArgs:
        return SessionRunArgs(self._ops)


class TPUEstimatorSpec(
    namedtuple(
        "TPUEstimatorSpec",
        "mode predictions loss train_op eval_metrics export_outputs scaffold_fn host_call "
        "training_hooks evaluation_hooks prediction_hooks",
    )
):
    """An `EstimatorSpec` whose parts that cannot compile are functions, to call on the host.

    `eval_metrics` and `host_call` are `(function, tensors)`. For each step, the function gets the
    tensors of all shards, joined along their first axis; it gives metrics by name, or ops to run.
    """

    __slots__ = ()

    def __new__(
        cls,
        mode: str,
        predictions: Any = None,
        loss: Any = None,
        train_op: Any = None,
        eval_metrics: HostCall | None = None,
        export_outputs: Any = None,
        scaffold_fn: Callable[[], Any] | None = None,
        host_call: HostCall | None = None,
        training_hooks: Iterable[Any] | None = None,
        evaluation_hooks: Iterable[Any] | None = None,
        prediction_hooks: Iterable[Any] | None = None,
    ) -> Self:
        _check_host_call(eval_metrics, "eval_metrics")
        _check_host_call(host_call, "host_call")
        hooks = map(checked_hooks, (training_hooks, evaluation_hooks, prediction_hooks))
        parts = mode, predictions, loss, train_op, eval_metrics, export_outputs, scaffold_fn
        return super().__new__(cls, *parts, host_call, *hooks)

    def as_estimator_spec(self) -> EstimatorSpec:
        """The same model, with its host functions called in place."""
        is_measured = self.eval_metrics is not None and self.mode == ModeKeys.EVAL
        hooks = [_HostCallHook(call_on(*self.host_call))] if self.host_call else []
        return EstimatorSpec(
            self.mode,
            self.predictions,
            self.loss,
            self.train_op,
            call_on(*self.eval_metrics) if is_measured else None,
            self.export_outputs,
            scaffold=self.scaffold_fn() if self.scaffold_fn else None,
            training_hooks=[*self.training_hooks, *hooks],
            evaluation_hooks=[*self.evaluation_hooks, *hooks],
            prediction_hooks=[*self.prediction_hooks, *hooks],
        )
