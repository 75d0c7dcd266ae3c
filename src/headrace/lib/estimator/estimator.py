"""`Estimator`: trains, evaluates, predicts with and exports the model that a function builds."""

from __future__ import annotations

import copy
from collections import namedtuple
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Self

from headrace.base import files, logging
from headrace.base.files import AnyPath
from headrace.graph import get_default_graph
from headrace.lib.estimator import engine
from headrace.lib.estimator.calling import (
    argument_names,
    call_with,
    check_arguments,
    check_callable,
    check_positive,
)
from headrace.lib.estimator.config import RunConfig
from headrace.lib.estimator.export.outputs import build_all_signature_defs
from headrace.lib.estimator.export.writing import Export, SupervisedOutput, exporting
from headrace.lib.estimator.spec import EstimatorSpec, ModeKeys, checked_hooks
from headrace.lib.train.hooks import CheckpointSaverListener
from headrace.lib.train.saving import reading
from headrace.lib.train.saving.management import latest_checkpoint
from headrace.lib.train.saving.warm_starting import warm_start

InputFn = Callable[..., Any]
_MODEL_FN_ARGUMENTS = ("features", "labels", "mode", "params", "config", "self")
_SUPERVISED_METHODS = {
    ModeKeys.TRAIN: "tensorflow/supervised/training",
    ModeKeys.EVAL: "tensorflow/supervised/eval",
}


class WarmStartSettings(
    namedtuple(
        "WarmStartSettings",
        "ckpt_to_initialize_from vars_to_warm_start var_name_to_vocab_info "
        "var_name_to_prev_var_name",
    )
):
    """Which variables start from another model's checkpoint; see `tf.train.warm_start`."""

    __slots__ = ()

    def __new__(
        cls,
        ckpt_to_initialize_from: AnyPath,
        vars_to_warm_start: Any = ".*",
        var_name_to_vocab_info: Mapping[str, Any] | None = None,
        var_name_to_prev_var_name: Mapping[str, str] | None = None,
    ) -> Self:
        if not ckpt_to_initialize_from:
            raise ValueError("`ckpt_to_initialize_from` MUST be set in WarmStartSettings")
        renamings = var_name_to_vocab_info or {}, var_name_to_prev_var_name or {}
        return super().__new__(cls, ckpt_to_initialize_from, vars_to_warm_start, *renamings)


def verify_model_fn_args(model_fn: Any, params: Any) -> None:
    names = argument_names(model_fn)
    if "features" not in names:
        raise ValueError(f"model_fn ({model_fn}) must include features argument.")
    if params is not None and "params" not in names:
        raise ValueError(
            f"model_fn ({model_fn}) does not include params argument, but params ({params}) is "
            "passed to Estimator."
        )
    check_arguments(model_fn, "model_fn", _MODEL_FN_ARGUMENTS)


def _warm_start_settings(source: Any) -> WarmStartSettings | None:
    if isinstance(source, WarmStartSettings | None):
        return source
    if not isinstance(source, str | bytes) and not hasattr(source, "__fspath__"):
        raise ValueError(
            f"warm_start_from must be a string or a WarmStartSettings, instead got {type(source)}"
        )
    in_export = f"{files.as_path(source)}/variables/variables"
    return WarmStartSettings(in_export if files.exists(f"{in_export}.index") else source)


class Estimator:
    """A model, with its checkpoints in `model_dir`.

    `model_fn` takes `features` and any of `labels`, `mode`, `params` and `config`, and gives an
    `EstimatorSpec`. An input function takes any of the last three, and gives a dataset or a pair
    of features and labels. Every call builds a new graph and restores the newest checkpoint.
    """

    _steps_per_run = 1

    def __init__(
        self,
        model_fn: Callable[..., EstimatorSpec],
        model_dir: AnyPath | None = None,
        config: RunConfig | None = None,
        params: Any = None,
        warm_start_from: Any = None,
    ) -> None:
        if config is None:
            config = RunConfig()
            logging.info("Using default config.")
        if not isinstance(config, RunConfig):
            raise ValueError(f"config must be an instance of `RunConfig`, but provided {config!r}.")
        if model_fn is None:
            raise ValueError("model_fn must be provided to Estimator.")
        verify_model_fn_args(model_fn, params)
        self._model_fn = model_fn
        self._params: Any = copy.deepcopy({} if params is None else params)
        self._warm_start_settings = _warm_start_settings(warm_start_from)
        if config.session_config is None:
            config = config.replace(session_config=engine.session_config_of(config))
        self._config = engine.resolve_model_dir(config, model_dir)
        self._model_dir = self._config.model_dir
        logging.info("Using config: %s", vars(self._config))

    @property
    def model_dir(self) -> str:
        return self._model_dir

    @property
    def config(self) -> Any:
        return copy.deepcopy(self._config)

    @property
    def params(self) -> Any:
        return copy.deepcopy(self._params)

    @property
    def model_fn(self) -> Callable[..., EstimatorSpec]:
        """The model function, with `params` bound."""

        def public_model_fn(features: Any, labels: Any, mode: str, config: Any) -> EstimatorSpec:
            return self._call_model_fn(features, labels, mode, config)

        return public_model_fn

    def latest_checkpoint(self) -> str | None:
        return latest_checkpoint(self.model_dir)

    def get_variable_value(self, name: str) -> Any:
        """The value in the newest checkpoint."""
        return reading.load_variable(self._trained_checkpoint(), name)

    def get_variable_names(self) -> list[str]:
        return [name for name, _ in reading.list_variables(self._trained_checkpoint())]

    def eval_dir(self, name: str | None = None) -> str:
        """Where the results of the evaluations of that name are written."""
        return engine.eval_dir(self.model_dir, name)

    def train(
        self,
        input_fn: InputFn,
        hooks: Sequence[Any] | None = None,
        steps: int | None = None,
        max_steps: int | None = None,
        saving_listeners: Sequence[CheckpointSaverListener] | None = None,
    ) -> Self:
        """Train for `steps` more steps, up to step `max_steps`, or until the input ends."""
        if self._config.task_type in ("ps", "evaluator"):
            raise ValueError(
                f"Train has been called wrong configuration: this task is the "
                f"{self._config.task_type}. tf.estimator.train_and_evaluate gives each its part."
            )
        if steps is not None and max_steps is not None:
            raise ValueError("Can not provide both steps and max_steps.")
        check_positive(steps=steps, max_steps=max_steps)
        all_hooks = [*checked_hooks(hooks), *self._convert_train_steps_to_hooks(steps, max_steps)]
        listeners = list(saving_listeners or ())
        if not all(isinstance(listener, CheckpointSaverListener) for listener in listeners):
            raise TypeError(
                f"saving_listeners must be a list of CheckpointSaverListener, given: {listeners}"
            )
        if engine.is_trained(self.model_dir, max_steps):
            return self
        device_fn = self._config.device_fn or engine.device_setter(self._config)
        with engine.new_graph(self._config, device_fn):
            spec, input_hooks = self._build(input_fn, ModeKeys.TRAIN)
            self._maybe_warm_start(self.latest_checkpoint())
            all_hooks = [*input_hooks, *all_hooks]
            engine.train(spec, self._config, all_hooks, listeners, self._steps_per_run)
        return self

    def evaluate(
        self,
        input_fn: InputFn,
        steps: int | None = None,
        hooks: Sequence[Any] | None = None,
        checkpoint_path: AnyPath | None = None,
        name: str | None = None,
    ) -> dict[str, Any]:
        """The metrics, mean `loss` and `global_step`, over `steps` batches or all the input."""
        check_positive(steps=steps)
        hooks = checked_hooks(hooks)
        checkpoint = self._checkpoint_or_none(checkpoint_path, "evaluate")
        with engine.new_graph(self._config):
            built = self._build_evaluation(input_fn, steps)
            self._maybe_warm_start(checkpoint)
            built = built._replace(hooks=[*built.hooks, *hooks])
            return engine.evaluate(built, self._config, checkpoint, self.eval_dir(name))

    def predict(
        self,
        input_fn: InputFn,
        predict_keys: Sequence[str] | None = None,
        hooks: Sequence[Any] | None = None,
        checkpoint_path: AnyPath | None = None,
        yield_single_examples: bool = True,
    ) -> Iterator[Any]:
        """The predictions for each example, or each batch, until the input ends."""
        hooks = checked_hooks(hooks)
        checkpoint = self._checkpoint_or_none(checkpoint_path, "predict")
        with engine.new_graph(self._config) as graph:
            spec, input_hooks = self._build(input_fn, ModeKeys.PREDICT)
            self._maybe_warm_start(checkpoint)
        yield from engine.predict(
            graph,
            engine.select(spec.predictions, predict_keys, "predict_keys"),
            spec.scaffold,
            self._config,
            [*input_hooks, *hooks, *spec.prediction_hooks],
            checkpoint,
            yield_single_examples,
        )

    def export_saved_model(
        self,
        export_dir_base: AnyPath,
        serving_input_receiver_fn: InputFn,
        assets_extra: Mapping[str, AnyPath] | None = None,
        as_text: bool = False,
        checkpoint_path: AnyPath | None = None,
        experimental_mode: str = ModeKeys.PREDICT,
    ) -> bytes:
        """Write a SavedModel in a new folder under `export_dir_base`, and give that folder."""
        receivers = {experimental_mode: serving_input_receiver_fn}
        return self._export(export_dir_base, receivers, assets_extra, as_text, checkpoint_path)

    def export_savedmodel(
        self,
        export_dir_base: AnyPath,
        serving_input_receiver_fn: InputFn,
        assets_extra: Mapping[str, AnyPath] | None = None,
        as_text: bool = False,
        checkpoint_path: AnyPath | None = None,
        strip_default_attrs: bool = False,
    ) -> bytes:
        """`export_saved_model`, under its earlier name."""
        receivers = {ModeKeys.PREDICT: serving_input_receiver_fn}
        return self._export(
            export_dir_base, receivers, assets_extra, as_text, checkpoint_path, strip_default_attrs
        )

    def experimental_export_all_saved_models(
        self,
        export_dir_base: AnyPath,
        input_receiver_fn_map: Mapping[str, InputFn],
        assets_extra: Mapping[str, AnyPath] | None = None,
        as_text: bool = False,
        checkpoint_path: AnyPath | None = None,
    ) -> bytes:
        """One SavedModel, with a graph for each mode in `input_receiver_fn_map`."""
        receivers = input_receiver_fn_map
        return self._export(export_dir_base, receivers, assets_extra, as_text, checkpoint_path)

    def _convert_train_steps_to_hooks(self, steps: int | None, max_steps: int | None) -> list[Any]:
        return engine.stop_hooks(steps, max_steps)

    def _call_input_fn(self, input_fn: InputFn, mode: str) -> Any:
        check_callable(input_fn, "input_fn")
        with get_default_graph().device("/cpu:0"):
            return call_with(input_fn, mode=mode, params=self.params, config=self.config)

    def _run_model_fn(self, features: Any, labels: Any, mode: str, config: Any, params: Any) -> Any:
        if labels is not None and "labels" not in argument_names(self._model_fn):
            raise ValueError("model_fn does not take labels, but input_fn returns labels.")
        logging.info("Calling model_fn.")
        offered = {"labels": labels, "mode": mode, "params": params, "config": config}
        spec = call_with(self._model_fn, features=features, **offered)
        logging.info("Done calling model_fn.")
        return spec

    def _call_model_fn(self, features: Any, labels: Any, mode: str, config: Any) -> EstimatorSpec:
        spec = self._run_model_fn(features, labels, mode, config, self.params)
        if not isinstance(spec, EstimatorSpec):
            raise ValueError(
                f"model_fn should return an EstimatorSpec, but in mode {mode!r} it gave {spec!r}."
            )
        return spec

    def _build(self, input_fn: InputFn, mode: str) -> tuple[EstimatorSpec, list[Any]]:
        """The model on its input, in the default graph, and the hooks that the input needs."""
        features, labels, hooks = engine.read_input(self._call_input_fn(input_fn, mode))
        if mode == ModeKeys.PREDICT:
            labels = None
        return self._call_model_fn(features, labels, mode, self.config), hooks

    def _build_evaluation(self, input_fn: InputFn, steps: int | None) -> engine.Evaluation:
        spec, hooks = self._build(input_fn, ModeKeys.EVAL)
        metrics = engine.with_loss(spec.eval_metric_ops, spec.loss)
        return engine.Evaluation(metrics, spec.scaffold, [*hooks, *spec.evaluation_hooks], steps)

    def _maybe_warm_start(self, checkpoint: str | None) -> None:
        if checkpoint is None and self._warm_start_settings is not None:
            logging.info("Warm-starting with WarmStartSettings: %s", (self._warm_start_settings,))
            warm_start(*self._warm_start_settings)

    def _checkpoint_or_none(self, given: AnyPath | None, purpose: str) -> str | None:
        if checkpoint := files.as_path(given) if given else self.latest_checkpoint():
            return checkpoint
        level = logging.WARN if self._warm_start_settings is None else logging.INFO
        notice = "Could not find trained model in model_dir: %s, running initialization to %s."
        logging.log(level, notice, self.model_dir, purpose)
        return None

    def _trained_checkpoint(self) -> str:
        if checkpoint := self.latest_checkpoint():
            return checkpoint
        raise ValueError(f"Could not find trained model in model_dir: {self.model_dir}.")

    def _export(
        self,
        base: AnyPath,
        receivers: Mapping[str, InputFn],
        assets_extra: Any,
        as_text: bool,
        checkpoint_path: AnyPath | None,
        strip_default_attrs: bool = True,
    ) -> bytes:
        if None in receivers.values():
            raise ValueError("An input_receiver_fn must be defined.")
        modes = [m for m in (ModeKeys.TRAIN, ModeKeys.EVAL, ModeKeys.PREDICT) if m in receivers]
        if not modes or len(modes) != len(receivers):
            raise ValueError(f"No valid modes for exporting found. Got {list(receivers)}.")
        checkpoint = files.as_path(checkpoint_path) if checkpoint_path else self.latest_checkpoint()
        if not checkpoint:
            if self._warm_start_settings is None:
                raise ValueError(f"Couldn't find trained model at {self.model_dir}.")
            checkpoint = reading.checkpoint_prefix(self._warm_start_settings[0])
        with exporting(
            base, checkpoint, self._config.session_config, assets_extra, as_text
        ) as export:
            for mode in modes:
                with engine.new_graph(self._config):
                    self._add_graph(export, mode, receivers[mode](), strip_default_attrs)
        return export.path

    def _add_graph(self, export: Export, mode: str, receiver: Any, strip: bool) -> None:
        if not hasattr(receiver, "receiver_tensors"):
            raise TypeError(
                f"The input receiver function must return a ServingInputReceiver, not {receiver!r}."
            )
        labels, inputs = getattr(receiver, "labels", None), receiver.receiver_tensors
        spec = self._call_model_fn(receiver.features, labels, mode, self.config)
        if mode == ModeKeys.PREDICT:
            alternatives = getattr(receiver, "receiver_tensors_alternatives", None)
            signatures = build_all_signature_defs(inputs, spec.export_outputs, alternatives)
            export.add_graph(["serve"], signatures, spec.scaffold, strip)
        else:
            signature = SupervisedOutput(spec, _SUPERVISED_METHODS[mode]).as_signature_def(inputs)
            train_op = spec.train_op if mode == ModeKeys.TRAIN else None
            export.add_graph([mode], {mode: signature}, spec.scaffold, strip, train_op)
