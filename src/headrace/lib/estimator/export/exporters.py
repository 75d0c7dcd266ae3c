"""Exporters: which evaluated checkpoints `train_and_evaluate` exports."""

from __future__ import annotations

import abc
import os
from collections.abc import Callable, Mapping
from typing import Any

from headrace.base import files, logging
from headrace.lib.estimator.calling import argument_names
from headrace.lib.estimator.export.writing import garbage_collect_exports
from headrace.lib.estimator.results import recorded_results

Results = Mapping[str, Any]


class Exporter(abc.ABC):
    """Is offered each checkpoint after its evaluation."""

    @property
    @abc.abstractmethod
    def name(self) -> str:
        """The folder, under `model_dir/export`, that it writes to."""

    @abc.abstractmethod
    def export(
        self,
        estimator: Any,
        export_path: str,
        checkpoint_path: str,
        eval_result: Results,
        is_the_final_export: bool,
    ) -> bytes | None:
        """The folder of the new export, or None if it made none."""


def check_exports_to_keep(count: int | None) -> None:
    if count is not None and count <= 0:
        raise ValueError(f"`exports_to_keep`, if provided, must be a positive number. Got {count}")


class _SavedModelExporter(Exporter):
    def __init__(
        self,
        name: str,
        serving_input_receiver_fn: Callable[[], Any] | None,
        assets_extra: Mapping[str, Any] | None = None,
        as_text: bool = False,
        exports_to_keep: int | None = 5,
    ) -> None:
        check_exports_to_keep(exports_to_keep)
        self._name, self._receiver_fn = name, serving_input_receiver_fn
        self._options = {"assets_extra": assets_extra, "as_text": as_text}
        self._exports_to_keep = exports_to_keep

    @property
    def name(self) -> str:
        return self._name

    def export(
        self,
        estimator: Any,
        export_path: str,
        checkpoint_path: str,
        eval_result: Results,
        is_the_final_export: bool,
    ) -> bytes | None:
        if not self._is_wanted(estimator, eval_result, is_the_final_export):
            return None
        path = estimator.export_saved_model(
            export_path, self._receiver_fn, **self._options, checkpoint_path=checkpoint_path
        )
        garbage_collect_exports(export_path, self._exports_to_keep)
        return path

    def _is_wanted(self, estimator: Any, results: Results, is_final: bool) -> bool:
        return True


class LatestExporter(_SavedModelExporter):
    """Exports every time, and keeps the last `exports_to_keep`; with None, all."""


class FinalExporter(_SavedModelExporter):
    """Exports once, when training is over."""

    def __init__(
        self,
        name: str,
        serving_input_receiver_fn: Callable[[], Any],
        assets_extra: Mapping[str, Any] | None = None,
        as_text: bool = False,
    ) -> None:
        super().__init__(name, serving_input_receiver_fn, assets_extra, as_text, None)

    def _is_wanted(self, estimator: Any, results: Results, is_final: bool) -> bool:
        return is_final


def loss_smaller(best_eval_result: Results, current_eval_result: Results) -> bool:
    for name, results in (("best", best_eval_result), ("current", current_eval_result)):
        if not results or "loss" not in results:
            raise ValueError(f"{name}_eval_result cannot be empty or no loss is found in it.")
    return bool(current_eval_result["loss"] < best_eval_result["loss"])


class Record:
    """The best results so far. `is_better(best, current)` compares two."""

    def __init__(self, is_better: Callable[[Results, Results], bool]) -> None:
        self._is_better = is_better
        self.best: Results | None = None

    def offer(self, results: Results) -> bool:
        """Whether these are the best."""
        if is_best := self.best is None or self._is_better(self.best, results):
            self.best = results
        return is_best

    def recall(self, pattern: str, skipped_step: int | None = None) -> None:
        """Offer the results of earlier runs, from their event files."""
        for step, results in recorded_results(pattern):
            if step != skipped_step:
                self.offer({**results, "global_step": step})


class BestExporter(_SavedModelExporter):
    """Exports whenever `compare_fn` finds the results better than all before, by default in loss.

    Those of earlier runs are read from `event_file_pattern`, under the `model_dir`.
    """

    def __init__(
        self,
        name: str = "best_exporter",
        serving_input_receiver_fn: Callable[[], Any] | None = None,
        event_file_pattern: str | None = "eval/*.tfevents.*",
        compare_fn: Callable[[Results, Results], bool] = loss_smaller,
        assets_extra: Mapping[str, Any] | None = None,
        as_text: bool = False,
        exports_to_keep: int | None = 5,
    ) -> None:
        super().__init__(name, serving_input_receiver_fn, assets_extra, as_text, exports_to_keep)
        if compare_fn is None:
            raise ValueError("`compare_fn` must not be None.")
        if set(argument_names(compare_fn)) != {"best_eval_result", "current_eval_result"}:
            raise ValueError(
                f"compare_fn ({compare_fn}) must take best_eval_result and current_eval_result, "
                "and nothing else."
            )
        self._pattern = event_file_pattern
        self._compare = lambda best, new: compare_fn(best_eval_result=best, current_eval_result=new)  # type: ignore[call-arg]
        self._records: dict[str, Record] = {}

    def _is_wanted(self, estimator: Any, results: Results, is_final: bool) -> bool:
        if (record := self._records.get(estimator.model_dir)) is None:
            record = self._records[estimator.model_dir] = Record(self._compare)
            if self._pattern:
                # These results are in the files already, and must not compete with themselves.
                pattern = os.path.join(files.escape(estimator.model_dir), self._pattern)
                record.recall(pattern, results.get("global_step"))
        if is_best := record.offer(results):
            logging.info("Performing best model export.")
        return is_best
