"""What an `Experiment` and scikit-learn expect of an estimator."""

from __future__ import annotations

import abc
from typing import Any, Self


class NotFittedError(ValueError, AttributeError):
    """The estimator has not been trained."""


class Trainable(abc.ABC):
    """What `Experiment` can train."""

    @abc.abstractmethod
    def fit(
        self,
        x: Any = None,
        y: Any = None,
        input_fn: Any = None,
        steps: int | None = None,
        batch_size: int | None = None,
        monitors: Any = None,
        max_steps: int | None = None,
    ) -> Any:
        """Train, and give the estimator."""


class Evaluable(abc.ABC):
    """What `Experiment` can evaluate."""

    @property
    @abc.abstractmethod
    def model_dir(self) -> str:
        """Where its checkpoints are."""

    @abc.abstractmethod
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
        checkpoint_path: Any = None,
        hooks: Any = None,
    ) -> dict[str, Any]:
        """The metrics by name, with `global_step` among them."""


class HasParameters:
    """scikit-learn's view of an object: its public attributes are its parameters."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        public = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        params = {name: value for name, value in public.items() if not callable(value)}
        for name, value in list(params.items()) if deep else ():
            if hasattr(value, "get_params"):
                params |= {f"{name}__{key}": inner for key, inner in value.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        for key, value in params.items():
            name, _, inner = key.partition("__")
            if name not in self.get_params():
                raise ValueError(
                    f"Invalid parameter {name} for estimator {type(self).__name__}. It has "
                    f"{sorted(self.get_params())}."
                )
            if inner:
                getattr(self, name).set_params(**{inner: value})
            else:
                setattr(self, name, value)
        return self

    def __repr__(self) -> str:
        params = ", ".join(f"{k}={v!r}" for k, v in sorted(self.get_params(deep=False).items()))
        return f"{type(self).__name__}({params})"
