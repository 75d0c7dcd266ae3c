"""The outputs of an exported model, and the signatures that they make."""

from __future__ import annotations

import abc
from collections.abc import Mapping
from typing import Any

from headrace.base import dtypes, logging
from headrace.graph import Tensor
from headrace.lib.train.saved_model import signatures
from headrace.lib.train.saved_model.signature_constants import DEFAULT_SERVING_SIGNATURE_DEF_KEY


class ExportOutput(abc.ABC):
    """One way to serve a model."""

    @abc.abstractmethod
    def as_signature_def(self, receiver_tensors: Mapping[str, Any]) -> Any:
        """The `SignatureDef` from these inputs; ValueError if they do not suit it."""


def _is_float(value: Any) -> bool:
    return isinstance(value, Tensor) and value.dtype.is_floating


def _examples(receiver_tensors: Mapping[str, Any], kind: str) -> Tensor:
    tensors = list(receiver_tensors.values())
    if len(tensors) != 1 or dtypes.as_dtype(tensors[0].dtype) != dtypes.string:
        raise ValueError(f"{kind} input must be a single string Tensor; got {receiver_tensors}")
    return tensors[0]


class ClassificationOutput(ExportOutput):
    """The names of classes, their scores, or both, for serialised Examples."""

    def __init__(self, scores: Tensor | None = None, classes: Tensor | None = None) -> None:
        if scores is not None and not _is_float(scores):
            raise ValueError(f"Classification scores must be a float32 Tensor; got {scores}")
        if classes is not None and not (
            isinstance(classes, Tensor) and classes.dtype == dtypes.string
        ):
            raise ValueError(
                f"Classification classes must be a string Tensor; got {classes}. Use tf.as_string."
            )
        if scores is None and classes is None:
            raise ValueError("At least one of scores and classes must be set.")
        self._scores, self._classes = scores, classes

    @property
    def scores(self) -> Tensor | None:
        return self._scores

    @property
    def classes(self) -> Tensor | None:
        return self._classes

    def as_signature_def(self, receiver_tensors: Mapping[str, Any]) -> Any:
        examples = _examples(receiver_tensors, "Classification")
        return signatures.classification_signature_def(examples, self.classes, self.scores)


class RegressionOutput(ExportOutput):
    """A number for each serialised Example."""

    def __init__(self, value: Tensor) -> None:
        if not _is_float(value):
            raise ValueError(f"Regression output value must be a float32 Tensor; got {value}")
        self._value = value

    @property
    def value(self) -> Tensor:
        return self._value

    def as_signature_def(self, receiver_tensors: Mapping[str, Any]) -> Any:
        examples = _examples(receiver_tensors, "Regression")
        return signatures.regression_signature_def(examples, self.value)


class PredictOutput(ExportOutput):
    """Any tensors, by name, from any inputs. A lone tensor is named "output"."""

    def __init__(self, outputs: Any) -> None:
        self._outputs = {}
        for key, value in (outputs if isinstance(outputs, dict) else {"output": outputs}).items():
            name = "/".join(key) if isinstance(key, tuple) else key
            if not isinstance(name, str):
                raise ValueError(f"Prediction output key must be a string; got {key!r}.")
            if not hasattr(value, "graph") or not hasattr(value, "dtype"):
                raise ValueError(f"Prediction output value must be a Tensor; got {value!r}.")
            self._outputs[name] = value

    @property
    def outputs(self) -> dict[str, Any]:
        return self._outputs

    def as_signature_def(self, receiver_tensors: Mapping[str, Any]) -> Any:
        return signatures.predict_signature_def(receiver_tensors, self.outputs)


def export_outputs_of(given: Any, predictions: Any) -> dict[str, ExportOutput]:
    """The checked outputs of a model, with a default among them."""
    if given is None:
        return {DEFAULT_SERVING_SIGNATURE_DEF_KEY: PredictOutput(predictions)}
    if not isinstance(given, dict):
        raise TypeError(f"export_outputs must be dict, given: {given!r}")
    for output in given.values():
        if not isinstance(output, ExportOutput):
            raise TypeError(
                f"Values in export_outputs must be ExportOutput objects. Given: {given}"
            )
    if DEFAULT_SERVING_SIGNATURE_DEF_KEY in given or not given:
        return given
    if len(given) > 1:
        raise ValueError(
            "Multiple export_outputs were provided, but none of them is specified as the default. "
            f"Name one of them {DEFAULT_SERVING_SIGNATURE_DEF_KEY!r}."
        )
    return {**given, DEFAULT_SERVING_SIGNATURE_DEF_KEY: next(iter(given.values()))}


def build_all_signature_defs(
    receiver_tensors: Any,
    export_outputs: Any,
    receiver_tensors_alternatives: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """A signature for each pair of inputs and an output that a server could use."""
    if not isinstance(export_outputs, dict):
        raise ValueError(f"export_outputs must be a dict and not {type(export_outputs)}")
    alternatives = (receiver_tensors_alternatives or {}).items()
    made = {}
    for prefix, inputs in [("", receiver_tensors), *((f"{k}:", v) for k, v in alternatives)]:
        for key, output in export_outputs.items():
            name = f"{prefix}{key or 'None'}"
            try:
                made[name] = output.as_signature_def(
                    inputs if isinstance(inputs, dict) else {"input": inputs}
                )
            except ValueError as error:
                logging.info("Signature %r is EXCLUDED from the export: %s", name, error)
    made = {name: made[name] for name in made if signatures.is_valid_signature(made[name])}
    logging.info("Signatures INCLUDED in export: %s", list(made))
    if not made:
        logging.warning("Export includes no signatures!")
    elif DEFAULT_SERVING_SIGNATURE_DEF_KEY not in made:
        logging.warning("Export includes no default signature!")
    return made
