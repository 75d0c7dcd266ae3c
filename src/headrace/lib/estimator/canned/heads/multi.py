"""Several heads on one model."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from headrace.graph import Tensor, name_scope
from headrace.lib import metrics
from headrace.lib.estimator.canned.heads.base import DEFAULT_SERVING_KEY, LossSpec, train_op_of
from headrace.lib.estimator.export.outputs import PredictOutput
from headrace.lib.estimator.spec import EstimatorSpec, ModeKeys
from headrace.lib.summary import recording as summary
from headrace.ops import array, basics, math


def split_logits(logits: Any, widths: Mapping[str, int]) -> Mapping[str, Tensor]:
    if isinstance(logits, Mapping):
        return logits
    return dict(zip(widths, array.split(logits, list(widths.values()), -1), strict=True))


class MultiHead:
    """Its loss is the weighted sum of theirs. Labels are a dict, by the heads' names.

    Logits are such a dict too, or the heads' side by side. The first head serves by default.
    """

    def __init__(self, heads: Sequence[Any], head_weights: Sequence[float] | None = None) -> None:
        if not heads:
            raise ValueError(f"Must specify heads. Given: {heads}")
        if head_weights and len(head_weights) != len(heads):
            raise ValueError(
                f"heads and head_weights must have the same size. Given {len(heads)} and "
                f"{len(head_weights)}."
            )
        if not all(head.name for head in heads):
            raise ValueError("All given heads must have name specified.")
        self._heads, self._weights = tuple(heads), tuple(head_weights or [1.0] * len(heads))
        self._widths = {head.name: head.logits_dimension for head in heads}
        self.name, self.logits_dimension = "_".join(self._widths), sum(self._widths.values())

    def _total(self, losses: Sequence[Tensor]) -> Tensor:
        return math.add_n([x * weight for x, weight in zip(losses, self._weights, strict=True)])

    def create_loss(self, features: Any, mode: str, logits: Any, labels: Any) -> LossSpec:
        logits = split_logits(logits, self._widths)
        each = [h.create_loss(features, mode, logits[h.name], labels[h.name]) for h in self._heads]
        losses, *others = zip(*each, strict=True)
        named = (dict(zip(self._widths, values, strict=True)) for values in others)
        return LossSpec(self._total(losses), *named)

    def create_estimator_spec(
        self,
        features: Any,
        mode: str,
        logits: Any,
        labels: Any = None,
        optimizer: Any = None,
        train_op_fn: Callable[[Tensor], Any] | None = None,
    ) -> EstimatorSpec:
        if not isinstance(labels, Mapping | None):
            raise ValueError(f"labels must be a dict. Given: {labels}")
        logits = split_logits(logits, self._widths)
        specs = {
            head.name: head.create_estimator_spec(
                features,
                mode,
                logits[head.name],
                labels and labels[head.name],
                train_op_fn=lambda loss: basics.no_op(),
            )
            for head in self._heads
        }
        predictions = {
            (name, key): value
            for name, spec in specs.items()
            for key, value in spec.predictions.items()
        }
        if mode == ModeKeys.PREDICT:
            first = specs[self._heads[0].name].export_outputs[DEFAULT_SERVING_KEY]
            outputs = {DEFAULT_SERVING_KEY: first, "predict": PredictOutput(predictions)}
            for name, spec in specs.items():
                for key, output in spec.export_outputs.items():
                    outputs[name if key == DEFAULT_SERVING_KEY else f"{name}/{key}"] = output
            return EstimatorSpec(mode, predictions, export_outputs=outputs)
        loss = self._total([spec.loss for spec in specs.values()])
        if mode == ModeKeys.EVAL:
            found = {f"loss/{name}": metrics.mean(spec.loss) for name, spec in specs.items()}
            for spec in specs.values():
                found |= spec.eval_metric_ops
            return EstimatorSpec(mode, predictions, loss, eval_metric_ops=found)
        with name_scope(""):
            summary.scalar("loss", loss)
        return EstimatorSpec(mode, predictions, loss, train_op_of(loss, optimizer, train_op_fn))
