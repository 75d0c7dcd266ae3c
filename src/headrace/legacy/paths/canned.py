"""The canned models and their heads, of both generations."""

_CANNED = "headrace.lib.estimator.canned"
_OLDER = "headrace.lib.contrib.learn.canned"
_LEARN = "tensorflow.contrib.learn.python.learn.estimators"

_MODULES: dict[str, str | list[str]] = {
    "baseline": f"{_CANNED}.baseline:Baseline*",
    "dnn": [
        f"{_CANNED}.dnn:DNNClassifier DNNEstimator DNNRegressor",
        f"{_CANNED}.networks:dnn_logit_fn_builder _dnn_logit_fn_builder=dnn_logit_fn_builder",
    ],
    "dnn_linear_combined": f"{_CANNED}.combined:DNNLinearCombined*",
    "head": [
        f"{_CANNED}.heads.base:_Head=Head LossSpec _DEFAULT_SERVING_KEY=DEFAULT_SERVING_KEY",
        f"{_CANNED}.heads.classes:_binary_logistic_head_with_sigmoid_cross_entropy_loss=BinaryHead",
        f"{_CANNED}.heads.classes:_multi_class_head_with_softmax_cross_entropy_loss=MultiClassHead",
        f"{_CANNED}.heads.classes:_binary_logistic_or_multi_class_head=classifier_head",
        f"{_CANNED}.heads.regression:_regression_head=RegressionHead",
        f"{_CANNED}.heads.regression:_regression_head_with_mean_squared_error_loss=RegressionHead",
    ],
    "linear": [
        f"{_CANNED}.linear:Linear*",
        f"{_CANNED}.networks:linear_logit_fn_builder",
        f"{_CANNED}.networks:_linear_logit_fn_builder=linear_logit_fn_builder",
    ],
    "metric_keys": f"{_CANNED}.keys:MetricKeys",
    "optimizers": f"{_CANNED}.networks:get_optimizer_instance=optimizer_of",
    "parsing_utils": f"{_CANNED}.parsing:classifier_parse_* regressor_parse_*",
    "prediction_keys": f"{_CANNED}.keys:PredictionKeys",
}

PATHS: dict[str, str | list[str]] = {
    **{f"tensorflow.python.estimator.canned.{name}": s for name, s in _MODULES.items()},
    "tensorflow.contrib.estimator.python.estimator.head": f"{_CANNED}.heads",
    "tensorflow.contrib.estimator.python.estimator.multi_head": f"{_CANNED}.heads:multi_head",
    f"{_LEARN}.dnn": f"{_OLDER}.dnn:DNNClassifier DNNEstimator DNNRegressor",
    f"{_LEARN}.dnn_linear_combined": f"{_OLDER}.combined:DNNLinearCombined*",
    f"{_LEARN}.head": f"{_OLDER}.heads:Head *_head no_op_train_fn",
    f"{_LEARN}.linear": f"{_OLDER}.linear:Linear*",
}
