"""`ValidationMonitor`: evaluates new checkpoints while training goes on."""

from __future__ import annotations

import math
import time
from typing import Any

from headrace.base import logging
from headrace.lib import estimator as core
from headrace.lib.contrib.learn.monitors.base import EveryN
from headrace.lib.estimator.config import setting
from headrace.lib.train.saving import management


class ValidationMonitor(EveryN):
    """Every `every_n_steps`, but at most once in `check_interval_secs`, looks for a new checkpoint.

    It stops the training once `early_stopping_metric` has not improved for
    `early_stopping_rounds` steps. How often checkpoints appear is set in the `RunConfig`.
    """

    early_stopped = setting("early_stopped")
    best_step = setting("best_step")
    best_value = setting("best_value")
    best_metrics = setting("best_metrics")

    def __init__(
        self,
        x: Any = None,
        y: Any = None,
        input_fn: Any = None,
        batch_size: int | None = None,
        eval_steps: int | None = None,
        every_n_steps: int = 100,
        metrics: Any = None,
        hooks: Any = None,
        early_stopping_rounds: int | None = None,
        early_stopping_metric: str = "loss",
        early_stopping_metric_minimize: bool = True,
        name: str | None = None,
        check_interval_secs: float = 5,
    ) -> None:
        super().__init__(every_n_steps, first_n_steps=-1)
        if x is None and input_fn is None:
            raise ValueError("Either x or input_fn should be provided.")
        self.x, self.y, self.input_fn, self.batch_size = x, y, input_fn, batch_size
        self.eval_steps, self.metrics, self.hooks, self.name = eval_steps, metrics, hooks, name
        self.early_stopping_rounds = early_stopping_rounds
        self.early_stopping_metric = early_stopping_metric
        self.early_stopping_metric_minimize = early_stopping_metric_minimize
        self._check_interval_secs = check_interval_secs
        self._last_check = -math.inf
        self._latest_path: str | None = None
        self._early_stopped = False
        self._best_step: Any = None
        self._best_value: Any = None
        self._best_metrics: Any = None

    def every_n_step_end(self, step: int, outputs: dict[Any, Any]) -> bool:
        if self._estimator is None:
            raise ValueError("Missing call to set_estimator.")
        if time.time() - self._last_check < self._check_interval_secs:
            return False
        self._last_check = time.time()
        path = management.latest_checkpoint(self._estimator.model_dir)
        if path is None or path == self._latest_path:
            return False
        self._latest_path = path
        results = self._evaluate_estimator()
        shown = ", ".join(f"{name} = {value!s}" for name, value in results.items())
        logging.info("Validation (step %d): %s", step, shown)
        return self.early_stopping_rounds is not None and self._should_stop(step, results)

    def _evaluate_estimator(self) -> dict[str, Any]:
        common = {"steps": self.eval_steps, "hooks": self.hooks, "name": self.name}
        early = {"x": self.x, "y": self.y, "batch_size": self.batch_size, "metrics": self.metrics}
        if not isinstance(self._estimator, core.Estimator):
            return self._estimator.evaluate(input_fn=self.input_fn, **early, **common)
        if given := [name for name, value in early.items() if value is not None]:
            raise ValueError(
                f"tf.estimator.Estimator does not support following arguments: {', '.join(given)}. "
                "Leave them as None in ValidationMonitor."
            )
        return self._estimator.evaluate(input_fn=self.input_fn, **common)

    def _should_stop(self, step: int, results: dict[str, Any]) -> bool:
        name = self.early_stopping_metric
        if name not in results:
            raise ValueError(f"Metric {name} missing from outputs {sorted(results)}.")
        sign = 1 if self.early_stopping_metric_minimize else -1
        if self._best_value is None or sign * results[name] < sign * self._best_value:
            self._best_step, self._best_value = step, results[name]
            self._best_metrics = dict(results)
        self._early_stopped = step - self._best_step >= self.early_stopping_rounds
        if self._early_stopped:
            logging.info(
                "Stopping. Best step: %s with %s = %s.", self._best_step, name, self._best_value
            )
        return self._early_stopped
