"""The `predict` methods of contrib's canned models, which give one output unless asked for more."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from headrace.lib.contrib.learn.estimator import Estimator
from headrace.lib.contrib.learn.keys import PredictionKey
from headrace.lib.signatures import like


class _OfOneOutput(Estimator):
    _usual_output: str

    def _output(
        self,
        key: str,
        x: Any = None,
        input_fn: Any = None,
        batch_size: int | None = None,
        as_iterable: bool = True,
    ) -> Any:
        found = super().predict(x, input_fn, batch_size, [key], as_iterable)
        return (example[key] for example in found) if as_iterable else found[key]

    def predict(  # type: ignore[override]
        self,
        x: Any = None,
        input_fn: Any = None,
        batch_size: int | None = None,
        outputs: Sequence[str] | None = None,
        as_iterable: bool = True,
    ) -> Any:
        """The classes or scores; or, if `outputs` names some predictions, dicts of those."""
        if outputs:
            return super().predict(x, input_fn, batch_size, outputs, as_iterable)
        return self._output(self._usual_output, x, input_fn, batch_size, as_iterable)


class Classifier(_OfOneOutput):
    _usual_output = PredictionKey.CLASSES

    @like(_OfOneOutput._output, "key")
    def predict_classes(self, **given: Any) -> Any:
        """Each example's most probable class."""
        return self._output(PredictionKey.CLASSES, **given)

    @like(_OfOneOutput._output, "key")
    def predict_proba(self, **given: Any) -> Any:
        """Each example's probability for each class."""
        return self._output(PredictionKey.PROBABILITIES, **given)


class Regressor(_OfOneOutput):
    _usual_output = PredictionKey.SCORES

    @like(_OfOneOutput._output, "key")
    def predict_scores(self, **given: Any) -> Any:
        """Each example's predicted value."""
        return self._output(PredictionKey.SCORES, **given)
