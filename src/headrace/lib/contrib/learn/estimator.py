"""The `Estimator` of `tf.contrib.learn`, and its wrapper for scikit-learn."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Self

from headrace.base.files import AnyPath
from headrace.lib.contrib.learn import signatures
from headrace.lib.contrib.learn.base import BaseEstimator
from headrace.lib.contrib.learn.interfaces import HasParameters
from headrace.lib.contrib.learn.keys import MetricKey
from headrace.lib.contrib.learn.metric_spec import metric_ops
from headrace.lib.contrib.learn.model_ops import ModeKeys, ModelFnOps
from headrace.lib.estimator import engine
from headrace.lib.estimator.calling import argument_names, call_with
from headrace.lib.estimator.export.writing import exporting
from headrace.lib.metrics import mean


class GraphRewriteSpec(NamedTuple):
    """The tags of one graph of an export, and the Graph Transform Tool's steps for it."""

    tags: Sequence[str]
    transforms: Sequence[str]


class Estimator(BaseEstimator):
    """The model that `model_fn(features, labels)` builds.

    That may also take `mode`, `params`, `config` and `model_dir`, and gives a `ModelFnOps` or
    `(predictions, loss, train_op)`. `feature_engineering_fn` maps features and labels first.
    """

    def __init__(
        self,
        model_fn: Callable[..., Any] | None = None,
        model_dir: AnyPath | None = None,
        config: Any = None,
        params: Any = None,
        feature_engineering_fn: Callable[[Any, Any], Any] | None = None,
    ) -> None:
        if model_fn is not None and params is not None and "params" not in argument_names(model_fn):
            raise ValueError(
                f"Estimator's model_fn ({model_fn}) does not have a params argument, but params "
                f"({params}) were passed to the Estimator's constructor."
            )
        super().__init__(model_dir, config)
        self._model_fn: Any = model_fn
        self._feature_engineering_fn = feature_engineering_fn or (lambda *pair: pair)
        self.params = params

    @property
    def model_fn(self) -> Callable[..., ModelFnOps]:
        """The model function, with `params` bound."""

        def public_model_fn(features: Any, labels: Any, mode: str, config: Any) -> ModelFnOps:
            return self._call_model_fn(features, labels, mode, config=config)

        return public_model_fn

    def _call_model_fn(
        self, features: Any, labels: Any, mode: str, metrics: Any = None, config: Any = None
    ) -> ModelFnOps:
        features, labels = self._feature_engineering_fn(features, labels)
        offered = {"mode": mode, "params": self.params, "model_dir": self.model_dir}
        ops = call_with(self._model_fn, features, labels, config=config or self.config, **offered)
        if not isinstance(ops, ModelFnOps):
            if not isinstance(ops, tuple | list) or len(ops) != 3:
                raise ValueError(
                    "Unrecognized value returned by model_fn, please return ModelFnOps, or "
                    f"(predictions, loss, train_op). It gave {ops!r}."
                )
            ops = ModelFnOps(mode, *ops)
        ops.eval_metric_ops.update(metric_ops(metrics, features, labels, ops.predictions))
        return ops

    def _get_train_ops(self, features: Any, labels: Any) -> ModelFnOps:
        return self._call_model_fn(features, labels, ModeKeys.TRAIN)

    def _get_eval_ops(self, features: Any, labels: Any, metrics: Any) -> ModelFnOps:
        ops = self._call_model_fn(features, labels, ModeKeys.EVAL, metrics)
        if MetricKey.LOSS not in ops.eval_metric_ops:
            ops.eval_metric_ops[MetricKey.LOSS] = mean(ops.loss)
        return ops

    def _get_predict_ops(self, features: Any) -> ModelFnOps:
        return self._call_model_fn(features, None, ModeKeys.INFER)

    def export_savedmodel(
        self,
        export_dir_base: AnyPath,
        serving_input_fn: Callable[[], Any],
        default_output_alternative_key: Any = None,
        assets_extra: Mapping[str, AnyPath] | None = None,
        as_text: bool = False,
        checkpoint_path: AnyPath | None = None,
        graph_rewrite_specs: Sequence[GraphRewriteSpec] = (GraphRewriteSpec(("serve",), ()),),
        strip_default_attrs: bool = False,
    ) -> bytes:
        """Write a SavedModel in a new folder under `export_dir_base`, and give that folder."""
        if serving_input_fn is None:
            raise ValueError("serving_input_fn must be defined.")
        if not graph_rewrite_specs or any(spec.transforms for spec in graph_rewrite_specs):
            raise NotImplementedError(
                "graph_rewrite_specs must name at least one set of tags, and no transforms: "
                "Headrace has no Graph Transform Tool."
            )
        checkpoint, session = (
            self._checkpoint(checkpoint_path),
            engine.session_config_of(self._config),
        )
        with exporting(export_dir_base, checkpoint, session, assets_extra, as_text) as export:
            for rewrite in graph_rewrite_specs:
                with engine.new_graph(self._config):
                    inputs, features = signatures.get_input_alternatives(serving_input_fn())
                    ops = self._get_predict_ops(features)
                    ways = signatures.get_output_alternatives(ops, default_output_alternative_key)
                    made = signatures.build_all_signature_defs(inputs, *ways)
                    export.add_graph(rewrite.tags, made, ops.scaffold, strip_default_attrs)
        return export.path


class SKCompat(HasParameters):
    """An estimator, with the `fit`, `score` and `predict` of scikit-learn."""

    def __init__(self, estimator: BaseEstimator) -> None:
        self._estimator = estimator

    def fit(
        self,
        x: Any,
        y: Any,
        batch_size: int | None = 128,
        steps: int | None = None,
        max_steps: int | None = None,
        monitors: Any = None,
    ) -> Self:
        BaseEstimator.fit(self._estimator, x, y, None, steps, batch_size, monitors, max_steps)
        return self

    def score(
        self,
        x: Any,
        y: Any,
        batch_size: int | None = 128,
        steps: int | None = None,
        metrics: Any = None,
        name: str | None = None,
    ) -> dict[str, Any]:
        return BaseEstimator.evaluate(
            self._estimator, x, y, batch_size=batch_size, steps=steps, metrics=metrics, name=name
        )

    def predict(self, x: Any, batch_size: int | None = 128, outputs: Any = None) -> Any:
        """All the model's predictions, as arrays."""
        return BaseEstimator.predict(self._estimator, x, None, batch_size, outputs, False)
