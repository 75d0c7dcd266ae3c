"""The inputs, outputs and signatures of a `tf.contrib.learn` export."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from headrace.base import dtypes
from headrace.lib.contrib.learn.keys import PredictionKey, ProblemType
from headrace.lib.estimator.export import outputs, receivers
from headrace.lib.train.saved_model.signature_constants import DEFAULT_SERVING_SIGNATURE_DEF_KEY

DEFAULT_KEY = DEFAULT_SERVING_SIGNATURE_DEF_KEY
DEFAULT_INPUT_ALTERNATIVE_KEY = "default_input_alternative"
FEATURES_INPUT_ALTERNATIVE_KEY = "features_input_alternative"
_DEFAULT_OUTPUT_ALTERNATIVE_KEY = "default_output_alternative"


class InputFnOps(NamedTuple):
    """What a serving input function gives. `default_inputs` are the placeholders to feed."""

    features: Any
    labels: Any
    default_inputs: Any


def _as_input_fn(receive: Callable[[], Any]) -> Callable[[], InputFnOps]:
    def input_fn() -> InputFnOps:
        receiver = receive()
        return InputFnOps(receiver.features, None, receiver.receiver_tensors)

    return input_fn


def build_parsing_serving_input_fn(
    feature_spec: Mapping[str, Any], default_batch_size: int | None = None
) -> Callable[[], InputFnOps]:
    """Inputs that are serialised Examples, parsed by `feature_spec`."""
    build = receivers.build_parsing_serving_input_receiver_fn
    return _as_input_fn(build(feature_spec, default_batch_size))


def build_default_serving_input_fn(
    features: dict[str, Any], default_batch_size: int | None = None
) -> Callable[[], InputFnOps]:
    """Inputs that are fed as they are, with the types and shapes of `features`."""
    return _as_input_fn(receivers.build_raw_serving_input_receiver_fn(features, default_batch_size))


def export_output(problem_type: int, tensors: Mapping[str, Any]) -> outputs.ExportOutput:
    """The most specific kind of output that the problem and its tensors allow."""
    if problem_type in (ProblemType.CLASSIFICATION, ProblemType.LOGISTIC_REGRESSION):
        scores = tensors.get(PredictionKey.SCORES, tensors.get(PredictionKey.PROBABILITIES))
        classes = tensors.get(PredictionKey.CLASSES)
        if classes is not None and classes.dtype != dtypes.string:
            classes = None
        if scores is not None or classes is not None:
            return outputs.ClassificationOutput(scores, classes)
    if problem_type == ProblemType.LINEAR_REGRESSION and len(tensors) == 1:
        return outputs.RegressionOutput(*tensors.values())
    return outputs.PredictOutput(dict(tensors))


def build_standardized_signature_def(
    input_tensors: Mapping[str, Any], output_tensors: Mapping[str, Any], problem_type: int
) -> Any:
    """A classify or regress signature where one fits, and otherwise a predict signature."""
    for name, tensors in (("input_tensors", input_tensors), ("output_tensors", output_tensors)):
        if not tensors:
            raise ValueError(f"{name} must be provided.")
    takes_examples = [tensor.dtype for tensor in input_tensors.values()] == [dtypes.string]
    kind = problem_type if takes_examples else ProblemType.UNSPECIFIED
    return export_output(kind, output_tensors).as_signature_def(input_tensors)


def get_input_alternatives(input_ops: Any) -> tuple[dict[str, Any], Any]:
    """The ways to feed the model, and its features."""
    inputs = getattr(input_ops, "default_inputs", getattr(input_ops, "receiver_tensors", None))
    features = input_ops[0]
    if features is None or (isinstance(features, dict) and not features):
        raise ValueError("Features must be defined.")
    return ({} if inputs is None else {DEFAULT_INPUT_ALTERNATIVE_KEY: inputs}), features


def get_output_alternatives(
    model_fn_ops: Any, default_output_alternative_key: Any = None
) -> tuple[dict[Any, Any], Any]:
    """The ways to serve the model, and the name of the default one."""
    alternatives, key = model_fn_ops.output_alternatives or {}, default_output_alternative_key
    if key and key not in alternatives:
        raise ValueError(
            f"Requested default_output_alternative: {key}, but available output_alternatives are: "
            f"{sorted(alternatives, key=str)}"
        )
    if not alternatives:
        tensors = model_fn_ops.predictions
        tensors = tensors if isinstance(tensors, dict) else {PredictionKey.GENERIC: tensors}
        alternatives = {_DEFAULT_OUTPUT_ALTERNATIVE_KEY: (ProblemType.UNSPECIFIED, tensors)}
    if not key and len(alternatives) > 1:
        raise ValueError(
            "Please specify a default_output_alternative.  Available output_alternatives are: "
            f"{sorted(alternatives, key=str)}"
        )
    return alternatives, key or next(iter(alternatives))


def build_all_signature_defs(
    input_alternatives: Mapping[str, Any],
    output_alternatives: Mapping[Any, Any],
    actual_default_output_alternative_key: Any,
) -> dict[str, Any]:
    """A signature for each pair of an input and an output, and the default one."""
    if not input_alternatives.get(DEFAULT_INPUT_ALTERNATIVE_KEY):
        raise ValueError(
            "A default input_alternative must be provided. Have the serving input function return "
            "InputFnOps(features, None, placeholders)."
        )
    made = {
        f"{source}:{name or 'None'}": build_standardized_signature_def(inputs, tensors, problem)
        for source, inputs in input_alternatives.items()
        for name, (problem, tensors) in output_alternatives.items()
    }
    default = f"{DEFAULT_INPUT_ALTERNATIVE_KEY}:{actual_default_output_alternative_key or 'None'}"
    return {**made, DEFAULT_KEY: made[default]}
