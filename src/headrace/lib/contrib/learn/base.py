"""`BaseEstimator`: `fit`, `evaluate` and `predict`, on the ops that a subclass builds."""

from __future__ import annotations

import abc
import copy
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self

import numpy as np

from headrace.base import files, logging
from headrace.base.files import AnyPath
from headrace.graph import GraphKeys, SparseTensor, Tensor, get_default_graph
from headrace.lib.contrib.learn.config import RunConfig
from headrace.lib.contrib.learn.feeding import array_input_fn
from headrace.lib.contrib.learn.interfaces import (
    Evaluable,
    HasParameters,
    NotFittedError,
    Trainable,
)
from headrace.lib.contrib.learn.model_ops import ModelFnOps
from headrace.lib.contrib.learn.monitors.base import replace_monitors_with_hooks
from headrace.lib.estimator import engine
from headrace.lib.estimator.batches import is_batch
from headrace.lib.estimator.calling import check_callable
from headrace.lib.signatures import like
from headrace.lib.train.hooks import FeedFnHook
from headrace.lib.train.saving import reading
from headrace.lib.train.saving.management import latest_checkpoint


def _chosen_input(
    x: Any, y: Any, input_fn: Any, batch_size: int | None, is_training: bool
) -> Callable[[], Any]:
    if input_fn is None:
        if x is None:
            raise ValueError("Either x or input_fn must be provided.")
        return array_input_fn(x, y, batch_size, is_training, None if is_training else 1)
    if x is not None or y is not None:
        raise ValueError("Can not provide both input_fn and x or y.")
    if batch_size is not None:
        raise ValueError("Can not provide both input_fn and batch_size.")
    check_callable(input_fn, "input_fn")
    return input_fn


def joined(batches: Iterable[Any]) -> Any:
    """The batches of predictions, as one."""
    parts = list(batches)
    if parts and isinstance(parts[0], dict):
        return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
    return np.concatenate(parts) if parts else np.zeros(0)


def _described(tensors: Any) -> dict[Any, tuple[Any, Any]]:
    """The type of each tensor and, for a dense one, the shape of a row."""
    named = tensors if isinstance(tensors, dict) else {"": tensors}
    return {
        key: (tensor.dtype.base_dtype, tensor.shape[1:] if _has_rows(tensor) else None)
        for key, tensor in named.items()
        if isinstance(tensor, Tensor | SparseTensor)
    }


def _has_rows(tensor: Any) -> bool:
    return isinstance(tensor, Tensor) and bool(tensor.shape.ndims)


class BaseEstimator(HasParameters, Evaluable, Trainable):
    """A model, with its checkpoints in `model_dir`.

    Data is `x` and `y`, as arrays, tables, dicts of them or iterators; or else an `input_fn` that
    gives features and labels as tensors.
    """

    def __init__(self, model_dir: AnyPath | None = None, config: Any = None) -> None:
        if config is None:
            config = RunConfig()
            logging.info("Using default config.")
        self._config = engine.resolve_model_dir(config, model_dir)
        self._model_dir = self._config.model_dir
        self._device_fn = self._config.device_fn or engine.device_setter(self._config)
        self._first_inputs: dict[str, dict[Any, Any]] = {}
        logging.info("Using config: %s", vars(self._config))

    @property
    def config(self) -> Any:
        return copy.deepcopy(self._config)

    @property
    def model_dir(self) -> str:
        return self._model_dir

    def get_variable_value(self, name: str) -> Any:
        """The value in the newest checkpoint."""
        return reading.load_variable(self._checkpoint(), name)

    def get_variable_names(self) -> list[str]:
        return [name for name, _ in reading.list_variables(self._checkpoint())]

    def fit(
        self,
        x: Any = None,
        y: Any = None,
        input_fn: Any = None,
        steps: int | None = None,
        batch_size: int | None = None,
        monitors: Any = None,
        max_steps: int | None = None,
    ) -> Self:
        """Train for `steps` more steps, up to step `max_steps`, or until the input ends."""
        if steps is not None and max_steps is not None:
            raise ValueError("Can not provide both steps and max_steps.")
        input_fn = _chosen_input(x, y, input_fn, batch_size, is_training=True)
        if not engine.is_trained(self.model_dir, max_steps):
            hooks = replace_monitors_with_hooks(monitors, self)
            self._train_model(input_fn, [*hooks, *engine.stop_hooks(steps, max_steps)])
        return self

    @like(fit, "max_steps", steps=1)
    def partial_fit(self, **given: Any) -> Self:
        """`fit`, for one step by default."""
        return self.fit(**given)

    def evaluate(
        self,
        x: Any = None,
        y: Any = None,
        input_fn: Any = None,
        feed_fn: Any = None,
        batch_size: int | None = None,
        steps: int | None = None,
        metrics: Any = None,
        name: str | None = None,
        checkpoint_path: AnyPath | None = None,
        hooks: Any = None,
        log_progress: bool = True,
    ) -> dict[str, Any]:
        """The model's metrics and `metrics`, over `steps` batches or all the input."""
        input_fn = _chosen_input(x, y, input_fn, batch_size, is_training=False)
        if not isinstance(metrics, dict | None):
            raise ValueError(f"Metrics argument should be None or dict. Got {metrics!r}.")
        checkpoint = self._checkpoint(checkpoint_path)
        with engine.new_graph(self._config):
            features, labels, input_hooks = engine.read_input(input_fn())
            self._check_inputs(features, labels)
            ops: Any = self._get_eval_ops(features, labels, metrics)
            # A plain tensor is computed for each batch, and once more at the end.
            pairs = {
                key: tuple(metric) if isinstance(metric, list | tuple) else (metric, metric)
                for key, metric in getattr(ops, "eval_metric_ops", ops).items()
            }
            feeders = [FeedFnHook(feed_fn)] if feed_fn else []
            all_hooks = [*input_hooks, *(hooks or ()), *feeders]
            built = engine.Evaluation(pairs, getattr(ops, "scaffold", None), all_hooks, steps)
            folder = engine.eval_dir(self.model_dir, name)
            return engine.evaluate(built, self._config, checkpoint, folder, log_progress)

    def predict(
        self,
        x: Any = None,
        input_fn: Any = None,
        batch_size: int | None = None,
        outputs: Sequence[str] | None = None,
        as_iterable: bool = True,
        iterate_batches: bool = False,
    ) -> Any:
        """The predictions, for one example or batch at a time, or else as arrays.

        As arrays they are for all of `x`, but for only the first batch of an `input_fn`.
        """
        chosen = _chosen_input(x, None, input_fn, batch_size, is_training=False)
        if x is not None and not as_iterable:
            return joined(self._infer_model(chosen, outputs=outputs, iterate_batches=True))
        return self._infer_model(chosen, None, outputs, as_iterable, iterate_batches)

    @abc.abstractmethod
    def _get_train_ops(self, features: Any, labels: Any) -> ModelFnOps:
        """The model, for training."""

    @abc.abstractmethod
    def _get_predict_ops(self, features: Any) -> ModelFnOps:
        """The model, for prediction."""

    def _get_eval_ops(self, features: Any, labels: Any, metrics: Any) -> ModelFnOps:
        raise NotImplementedError(f"{type(self).__name__} defines no _get_eval_ops.")

    def _train_model(self, input_fn: Callable[[], Any], hooks: Sequence[Any]) -> Any:
        with engine.new_graph(self._config, self._device_fn):
            features, labels, input_hooks = engine.read_input(input_fn())
            self._check_inputs(features, labels)
            ops = self._get_train_ops(features, labels)
            return engine.train(ops, self._config, [*input_hooks, *hooks])

    def _infer_model(
        self,
        input_fn: Callable[[], Any],
        feed_fn: Any = None,
        outputs: Sequence[str] | None = None,
        as_iterable: bool = True,
        iterate_batches: bool = False,
    ) -> Any:
        checkpoint = self._checkpoint()
        with engine.new_graph(self._config) as graph:
            features, _, hooks = engine.read_input(input_fn())
            has_more = bool(hooks or feed_fn) or _has_many_batches()
            ops = self._get_predict_ops(features)
        results = engine.predict(
            graph,
            engine.select(ops.predictions, outputs, "outputs"),
            ops.scaffold,
            self._config,
            [*hooks, *([FeedFnHook(feed_fn)] if feed_fn else [])],
            checkpoint,
            single_examples=as_iterable and not iterate_batches,
            is_one_batch=not (as_iterable and has_more),
        )
        return results if as_iterable else next(iter(list(results)), None)

    def _checkpoint(self, given: AnyPath | None = None) -> str:
        if checkpoint := files.as_path(given) if given else latest_checkpoint(self.model_dir):
            return checkpoint
        raise NotFittedError(f"Couldn't find trained model at {self.model_dir}. Call fit first.")

    def _check_inputs(self, features: Any, labels: Any) -> None:
        """What has the name of an earlier input must be of its type and shape."""
        for what, tensors in (("Features", features), ("Labels", labels)):
            described = _described(tensors)
            first = self._first_inputs.setdefault(what, described)
            for key in described.keys() & first.keys():
                (dtype, row), (first_dtype, first_row) = described[key], first[key]
                is_dense = row is not None and first_row is not None
                if dtype != first_dtype or (is_dense and not row.is_compatible_with(first_row)):
                    raise ValueError(
                        f"{what} are incompatible with given information. {key or 'They'!r} had "
                        f"type {first_dtype.name} and rows of shape {first_row} at first, and now "
                        f"{dtype.name} and {row}."
                    )


def _has_many_batches() -> bool:
    """Whether `predict` goes on after a first batch. Input that is constant would never end."""
    graph = get_default_graph()
    ops = graph.get_operations()
    if graph.get_collection(GraphKeys.QUEUE_RUNNERS) or any(map(is_batch, ops)):
        return True
    if any(op.type == "IteratorGetNext" for op in ops):
        logging.warning(
            "tf.contrib.learn predicts for one batch of an iterator. For all of them, have "
            "input_fn return the dataset itself."
        )
    return False
