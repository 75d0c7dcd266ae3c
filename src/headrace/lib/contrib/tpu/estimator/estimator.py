"""`TPUEstimator`."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

from headrace.base import logging, nest
from headrace.base.files import AnyPath
from headrace.graph import GraphKeys, get_default_graph
from headrace.lib.contrib.tpu.estimator.config import (
    InputPipelineConfig,
    RunConfig,
    check_positive_integer,
)
from headrace.lib.contrib.tpu.estimator.feeding import Feeder, Outfeed
from headrace.lib.contrib.tpu.estimator.sharding import sharded_loop
from headrace.lib.contrib.tpu.estimator.spec import TPUEstimatorSpec, call_on
from headrace.lib.estimator import Estimator, EstimatorSpec, ModeKeys, engine
from headrace.lib.estimator.calling import call_with, check_callable
from headrace.lib.replicas.system import cores, refuse
from headrace.lib.train.hooks import SessionRunHook
from headrace.lib.train.step_counter import get_global_step
from headrace.ops import basics
from headrace.ops.math import reduce_mean

_RESERVED_PARAMS = ("batch_size", "context")


class TPUContext(NamedTuple):
    """`params["context"]`. There is one host, and `invocation` counts the calls of `input_fn`."""

    num_replicas: int
    invocation: int = 0
    invocations: int = 1
    num_hosts: int = 1
    current_host: int = 0

    @property
    def num_of_replicas_per_host(self) -> int:
        return self.num_replicas

    def current_input_fn_deployment(self) -> tuple[str, int, int, int]:
        """The device of this call, its number, the number of calls, and the shards it feeds."""
        fed = self.num_replicas // self.invocations
        return "/device:CPU:0", self.invocation, self.invocations, fed


@functools.cache
def _say_once(kind: str, count: int) -> None:
    logging.warning("No TPU was found. TPUEstimator runs on %d %s device(s).", count, kind)


class _Budget(SessionRunHook):
    """Knows how many steps are left, and stops after them."""

    def __init__(self, steps: int | None, last_step: int | None, is_training: bool) -> None:
        self._steps, self._last_step, self._is_training = steps, last_step, is_training
        self.feeder: Any = None
        self._done = 0

    def after_create_session(self, session: Any, coord: Any) -> None:
        if self._last_step is None and self._steps is not None:
            self._last_step = self._position(session) + self._steps

    def _position(self, session: Any) -> int:
        return int(session.run(get_global_step(session.graph))) if self._is_training else self._done

    def steps_left(self, session: Any) -> float:
        return math.inf if self._last_step is None else self._last_step - self._position(session)

    def after_run(self, run_context: Any, run_values: Any) -> None:
        self._done += self.feeder.steps
        if self.steps_left(run_context.session) <= 0:
            run_context.request_stop()


class TPUEstimator(Estimator):
    """An Estimator whose functions find their batch size in `params["batch_size"]`.

    With `use_tpu`, each run is a compiled loop of steps, on the TPUs that JAX has or else on its
    other devices. The batch sizes are those of all shards together. An export is always a plain
    graph for serving, so `export_to_tpu` adds nothing.
    """

    def __init__(
        self,
        model_fn: Any = None,
        model_dir: AnyPath | None = None,
        config: RunConfig | None = None,
        params: Any = None,
        use_tpu: bool = True,
        train_batch_size: int | None = None,
        eval_batch_size: int | None = None,
        predict_batch_size: int | None = None,
        batch_axis: Any = None,
        eval_on_tpu: bool = True,
        export_to_tpu: bool = True,
        export_to_cpu: bool = True,
        warm_start_from: Any = None,
        embedding_config_spec: Any = None,
        export_saved_model_api_version: Any = 1,
    ) -> None:
        if not isinstance(config, RunConfig):
            raise ValueError("`config` must be provided with type `tpu_config.RunConfig`")
        if params is not None and any(key in params for key in _RESERVED_PARAMS):
            raise ValueError(f"{list(_RESERVED_PARAMS)} are reserved keys but existed in params.")
        refuse(embedding_config_spec=embedding_config_spec)
        if not export_to_cpu:
            raise NotImplementedError(
                "export_to_cpu=False is not supported: an export is one graph."
            )
        if use_tpu and train_batch_size is None:
            raise ValueError("`train_batch_size` cannot be `None`")
        super().__init__(model_fn, model_dir, config, params, warm_start_from)
        self._batch_sizes = {
            ModeKeys.TRAIN: train_batch_size,
            ModeKeys.EVAL: eval_batch_size,
            ModeKeys.PREDICT: predict_batch_size,
        }
        for size in self._batch_sizes.values() if use_tpu else ():
            check_positive_integer(1 if size is None else size, "A batch size")
        self._use_tpu, self._eval_on_tpu = use_tpu, eval_on_tpu
        self._batch_axis = batch_axis or (0, 0)
        self._steps_per_run = config.tpu_config.iterations_per_loop if use_tpu else 1

    def train(
        self,
        input_fn: Any,
        hooks: Sequence[Any] | None = None,
        steps: int | None = None,
        max_steps: int | None = None,
        saving_listeners: Any = None,
    ) -> Self:
        self._budget = _Budget(steps, max_steps, is_training=True)
        return super().train(input_fn, hooks, steps, max_steps, saving_listeners)

    def _convert_train_steps_to_hooks(self, steps: int | None, max_steps: int | None) -> list[Any]:
        return [] if self._use_tpu else super()._convert_train_steps_to_hooks(steps, max_steps)

    def _is_sharded(self, mode: str) -> bool:
        return self._use_tpu and (self._eval_on_tpu or mode != ModeKeys.EVAL)

    def _params_with(self, **added: Any) -> Any:
        params = self.params
        for name, value in added.items():
            if value is None:
                continue
            if isinstance(params, dict):
                params[name] = value
            else:
                (params.set_hparam if name in params else params.add_hparam)(name, value)
        return params

    def _read(self, input_fn: Any, mode: str, size: int | None, context: TPUContext) -> Any:
        check_callable(input_fn, "input_fn")
        params = self._params_with(batch_size=size, context=context)
        with get_default_graph().device("/cpu:0"):
            result = call_with(input_fn, mode=mode, params=params, config=self.config)
        features, labels, hooks = engine.read_input(result)
        return (features, None if mode == ModeKeys.PREDICT else labels), hooks

    def _call_model_fn(self, features: Any, labels: Any, mode: str, config: Any) -> EstimatorSpec:
        """The model for an export, which has no batch size."""
        return _on_host(self._model(features, labels, mode, config, self.params))

    def _model(self, features: Any, labels: Any, mode: str, config: Any, params: Any) -> Any:
        spec = self._run_model_fn(features, labels, mode, config, params)
        if not isinstance(spec, TPUEstimatorSpec | EstimatorSpec):
            raise ValueError(f"model_fn should return a TPUEstimatorSpec, but it gave {spec!r}.")
        return spec

    def _build(self, input_fn: Any, mode: str, steps: int | None = None) -> tuple[Any, list[Any]]:
        size: Any = self._batch_sizes[mode]
        if not self._is_sharded(mode):
            (features, labels), hooks = self._read(input_fn, mode, size, TPUContext(1))
            params = self._params_with(batch_size=size, context=TPUContext(1))
            return _on_host(self._model(features, labels, mode, self.config, params)), hooks
        shards = self._shard_count(mode)
        budget = self._budget if mode == ModeKeys.TRAIN else _Budget(steps, None, False)
        budget.feeder, hooks = self._feeder(input_fn, mode, shards, budget.steps_left)
        params = self._params_with(
            batch_size=size // shards, context=TPUContext(shards), use_tpu=True
        )
        specs: list[TPUEstimatorSpec] = []

        def step(features: Any, labels: Any) -> tuple[Any, list[Any]]:
            specs.append(
                spec := _for_shards(self._model(features, labels, mode, self.config, params))
            )
            wanted = {
                "main": spec.predictions if mode == ModeKeys.PREDICT else spec.loss,
                "metrics": spec.eval_metrics[1]
                if spec.eval_metrics and mode == ModeKeys.EVAL
                else [],
                "host": spec.host_call[1] if spec.host_call else [],
            }
            # The checks that every EstimatorSpec makes.
            EstimatorSpec(mode, spec.predictions, spec.loss, spec.train_op)
            return wanted, [spec.train_op] if mode == ModeKeys.TRAIN else []

        stacks = sharded_loop(step, budget.feeder, shards)
        if mode == ModeKeys.TRAIN and shards > 1:
            _check_cross_shard()
        return self._around_loop(specs[0], stacks, budget.feeder), [*hooks, budget.feeder, budget]

    def _around_loop(self, spec: TPUEstimatorSpec, stacks: Any, feeder: Feeder) -> EstimatorSpec:
        """The host's side of the model, given what its loop puts out."""
        hooks, parts = [], {}
        if spec.host_call:
            period = self._config.tpu_config.experimental_host_call_every_n_steps
            hooks.append(outfeed := Outfeed(stacks["host"], period))
            outfeed.ops = call_on(spec.host_call[0], outfeed.tensors) or []
        if spec.mode == ModeKeys.PREDICT:
            parts["predictions"] = nest.map_structure(lambda s: s[0, : feeder.rows], stacks["main"])
        elif spec.mode == ModeKeys.TRAIN:
            parts["loss"] = reduce_mean(stacks["main"][-1])
            parts["train_op"] = basics.group(parts["loss"])
        else:
            hooks.append(outfeed := Outfeed([stacks["main"], stacks["metrics"]]))
            found = call_on(spec.eval_metrics[0], outfeed.tensors[1]) if spec.eval_metrics else {}
            found = engine.with_loss(found, outfeed.tensors[0])
            outfeed.ops = basics.group(*nest.flatten([update for _, update in found.values()]))
            parts["loss"] = found["loss"][0]
            parts["eval_metric_ops"] = {
                key: (value, basics.no_op()) for key, (value, _) in found.items()
            }
        return EstimatorSpec(
            spec.mode,
            **parts,
            scaffold=spec.scaffold_fn() if spec.scaffold_fn else None,
            training_hooks=[*spec.training_hooks, *hooks],
            evaluation_hooks=[*spec.evaluation_hooks, *hooks],
            prediction_hooks=[*spec.prediction_hooks, *hooks],
        )

    def _build_evaluation(self, input_fn: Any, steps: int | None) -> engine.Evaluation:
        if not self._is_sharded(ModeKeys.EVAL):
            return super()._build_evaluation(input_fn, steps)
        spec, hooks = self._build(input_fn, ModeKeys.EVAL, steps)
        return engine.Evaluation(
            spec.eval_metric_ops, spec.scaffold, [*hooks, *spec.evaluation_hooks], None
        )

    def _shard_count(self, mode: str) -> int:
        kind, count = cores()
        if kind != "TPU":
            _say_once(kind, count)
        name = {ModeKeys.PREDICT: "predict"}.get(mode, mode)
        shards, size = self._config.tpu_config.num_shards or count, self._batch_sizes[mode]
        if size is None:
            raise ValueError(f"{name}_batch_size cannot be `None` if use_tpu is True.")
        if size % shards:
            raise ValueError(
                f"{name} batch size {size} must be divisible by number of replicas {shards}"
            )
        return shards

    def _feeder(
        self, input_fn: Any, mode: str, shards: int, steps_left: Callable[[Any], float]
    ) -> tuple[Feeder, list[Any]]:
        settings, size = self._config.tpu_config, self._batch_sizes[mode] or 0
        pipeline = settings.per_host_input_for_training
        is_per_shard = pipeline == InputPipelineConfig.PER_SHARD_V1
        if mode == ModeKeys.PREDICT:
            pair, hooks = self._read(input_fn, mode, size, TPUContext(shards))
            return Feeder([pair], shards, self._batch_axis, 1, steps_left, size), hooks
        loop = settings.iterations_per_loop, steps_left
        if pipeline == InputPipelineConfig.PER_HOST_V1 or (is_per_shard and mode == ModeKeys.EVAL):
            pair, hooks = self._read(input_fn, mode, size, TPUContext(shards))
            return Feeder([pair], shards, self._batch_axis, *loop), hooks
        calls = shards if is_per_shard else 1
        reads = [
            self._read(input_fn, mode, size // shards, TPUContext(shards, number, calls))
            for number in range(calls)
        ]
        sources = [pair for pair, _ in reads] * (shards // calls)
        return Feeder(sources, shards, None, *loop), [hook for _, own in reads for hook in own]


def _on_host(spec: Any) -> EstimatorSpec:
    return spec.as_estimator_spec() if isinstance(spec, TPUEstimatorSpec) else spec


def _for_shards(spec: Any) -> TPUEstimatorSpec:
    if isinstance(spec, TPUEstimatorSpec):
        return spec
    if spec.training_chief_hooks or spec.eval_metric_ops:
        raise ValueError(
            "With use_tpu=True, an EstimatorSpec can have no training_chief_hooks or "
            "eval_metric_ops. Return a TPUEstimatorSpec, with eval_metrics."
        )
    kept = {name: getattr(spec, name) for name in set(spec._fields) & set(TPUEstimatorSpec._fields)}
    return TPUEstimatorSpec(**kept, scaffold_fn=lambda: spec.scaffold)


def _check_cross_shard() -> None:
    graph = get_default_graph()
    is_summed = any(op.type == "CrossReplicaSum" for op in graph.get_operations())
    if graph.get_collection(GraphKeys.TRAINABLE_VARIABLES) and not is_summed:
        raise ValueError(
            "CrossShardOptimizer must be used for model training on TPUs. Wrap the optimizer in "
            "tf.tpu.CrossShardOptimizer, or only the first shard's batches would be learnt from."
        )
