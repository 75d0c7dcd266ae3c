"""The modules behind `tf.estimator`, `tf.contrib.learn` and `HParams`."""

_CORE = "headrace.lib.estimator"
_OURS = "headrace.lib.contrib.learn"
_LEARN = "tensorflow.contrib.learn.python.learn"
_PUBLIC = "headrace.tf.contrib.learn"
_EXPORT = [f"{_CORE}.export.{part}" for part in ("receivers", "outputs", "writing")]
_FEEDING = f"{_OURS}.feeding:*_input_fn extract_pandas_*"

_ESTIMATOR_MODULES: dict[str, str | list[str]] = {
    "early_stopping": [f"{_CORE}.hooks", f"{_CORE}.results:read_eval_metrics"],
    "estimator": [
        f"{_CORE}.estimator:Estimator WarmStartSettings _verify_model_fn_args=verify_model_fn_args",
        f"{_CORE}.engine:_load_global_step_from_checkpoint_dir=saved_step",
        "headrace.lib.train.saving.warm_starting:VocabInfo",
    ],
    "estimator_lib": "headrace.tf.estimator",
    "export.export": _EXPORT,
    "export.export_lib": _EXPORT,
    "export.export_output": f"{_CORE}.export.outputs",
    "exporter": f"{_CORE}.export.exporters:*Exporter _loss_smaller=loss_smaller",
    "extenders": f"{_CORE}.extenders:add_metrics",
    "inputs.inputs": f"{_CORE}.inputs:*_input_fn",
    "inputs.numpy_io": f"{_CORE}.inputs:numpy_input_fn",
    "inputs.pandas_io": f"{_CORE}.inputs:pandas_input_fn",
    "mode_keys": f"{_CORE}.spec:ModeKeys",
    "model_fn": f"{_CORE}.spec:EstimatorSpec ModeKeys *_METRIC_KEY",
    "run_config": f"{_CORE}.config:RunConfig TaskType",
    "training": f"{_CORE}.schedules:EvalSpec TrainSpec train_and_evaluate",
    "util": f"{_CORE}.calling:fn_args=argument_names",
}

_LEARN_MODULES: dict[str, str | list[str]] = {
    "estimators": _PUBLIC,
    "estimators._sklearn": f"{_OURS}.interfaces:NotFittedError BaseEstimator=HasParameters",
    "estimators.constants": f"{_OURS}.keys:ProblemType",
    "estimators.estimator": [
        f"{_PUBLIC}:*Estimator SKCompat infer_real_valued_*",
        f"{_OURS}.estimator:GraphRewriteSpec",
        f"{_CORE}.engine:_get_replica_device_setter=device_setter",
    ],
    "estimators.metric_key": f"{_OURS}.keys:MetricKey",
    "estimators.model_fn": f"{_OURS}.model_ops:ModeKeys ModelFnOps",
    "estimators.prediction_key": f"{_OURS}.keys:PredictionKey",
    "estimators.run_config": f"{_OURS}.config:*Config Environment TaskType",
    "evaluable": f"{_OURS}.interfaces:Evaluable",
    "experiment": f"{_OURS}.experiment:Experiment",
    "export_strategy": f"{_OURS}.export_strategies:ExportStrategy",
    "graph_actions": f"{_OURS}.graph_actions:infer run_*",
    "learn_io": [_FEEDING, f"{_OURS}.reading:read_*"],
    "learn_io.graph_io": f"{_OURS}.reading:read_*",
    "learn_io.numpy_io": _FEEDING,
    "learn_io.pandas_io": _FEEDING,
    "learn_runner": f"{_OURS}.learn_runner:run",
    "metric_spec": f"{_OURS}.metric_spec:MetricSpec",
    "monitors": f"{_OURS}.monitors",
    "preprocessing": f"{_OURS}.preprocessing",
    "preprocessing.categorical": f"{_OURS}.preprocessing:CategoricalProcessor",
    "preprocessing.categorical_vocabulary": f"{_OURS}.preprocessing:CategoricalVocabulary",
    "preprocessing.text": f"{_OURS}.preprocessing",
    "trainable": f"{_OURS}.interfaces:Trainable",
    "utils": [
        f"{_OURS}.signatures:InputFnOps build_*_serving_input_fn",
        f"{_PUBLIC}:make_export_*",
    ],
    "utils.input_fn_utils": f"{_OURS}.signatures:InputFnOps build_*_serving_input_fn",
    "utils.saved_model_export_utils": [
        f"{_OURS}.export_strategies",
        f"{_OURS}.signatures",
        f"{_CORE}.export.writing:garbage_collect_exports get_*_export_dir",
    ],
}

_TPU_HOMES = ("tensorflow.contrib.tpu.python.tpu", "tensorflow.python.tpu")
_TPU_MODULES = {
    "tpu_config": "headrace.lib.contrib.tpu.estimator:InputPipelineConfig RunConfig TPUConfig",
    "tpu_estimator": "headrace.lib.contrib.tpu.estimator:TPUEstimator*",
    "util": "headrace.lib.contrib.tpu.estimator.config:check_positive_integer",
}

PATHS: dict[str, str | list[str]] = {
    _LEARN: _PUBLIC,
    **{f"{_LEARN}.{name}": source for name, source in _LEARN_MODULES.items()},
    **{f"tensorflow.python.estimator.{name}": s for name, s in _ESTIMATOR_MODULES.items()},
    # What `tf.contrib.learn` shows of its inner modules.
    **{
        f"tensorflow.contrib.learn.{name}": source
        for name, source in _LEARN_MODULES.items()
        if name.startswith("utils")
    },
    "tensorflow.contrib.learn.io": _LEARN_MODULES["learn_io"],
    "tensorflow.contrib.estimator.python.estimator.early_stopping": f"{_CORE}.hooks",
    "tensorflow.contrib.estimator.python.estimator.extenders": f"{_CORE}.extenders",
    "tensorflow.contrib.training.python.training.hparam": (
        "headrace.lib.contrib.training.hparams:HParams parse_values"
    ),
    "tensorflow.contrib.training.python.training.hparam_pb2": "headrace.formats.protos:HParamDef",
    **{f"{home}.{name}": source for home in _TPU_HOMES for name, source in _TPU_MODULES.items()},
    "tensorflow.python.util.function_utils": f"{_CORE}.calling:fn_args=argument_names",
}
