"""Export strategies: how an `Experiment` exports after an evaluation."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from headrace.base import files
from headrace.lib import estimator as core
from headrace.lib.contrib.layers.columns.parsing import create_feature_spec_for_parsing
from headrace.lib.contrib.learn.signatures import build_parsing_serving_input_fn
from headrace.lib.contrib.session_bundle import Path
from headrace.lib.estimator.calling import argument_names, call_with
from headrace.lib.estimator.export import writing
from headrace.lib.estimator.export.exporters import Record, loss_smaller
from headrace.lib.estimator.export.receivers import build_parsing_serving_input_receiver_fn
from headrace.lib.train.saving.management import latest_checkpoint


class ExportStrategy(NamedTuple):
    """`export_fn(estimator, export_path)` writes under `model_dir/export/name`.

    It may also take `checkpoint_path`, `eval_result` and `strip_default_attrs`.
    """

    name: str
    export_fn: Callable[..., Any]
    strip_default_attrs: bool | None = None

    def export(
        self, estimator: Any, export_path: Any, checkpoint_path: Any = None, eval_result: Any = None
    ) -> Any:
        names = argument_names(self.export_fn)
        if "eval_result" in names and "checkpoint_path" not in names:
            raise ValueError("An export_fn accepting eval_result must also accept checkpoint_path.")
        offered = {"checkpoint_path": checkpoint_path, "eval_result": eval_result}
        if self.strip_default_attrs is not None:
            offered["strip_default_attrs"] = self.strip_default_attrs
        return call_with(self.export_fn, estimator, export_path, **offered)


def get_most_recent_export(export_dir_base: files.AnyPath) -> Path | None:
    exports = writing.exports_in(export_dir_base)
    return Path(exports[-1][1], exports[-1][0]) if exports else None


def make_export_strategy(
    serving_input_fn: Callable[[], Any],
    default_output_alternative_key: Any = None,
    assets_extra: Mapping[str, Any] | None = None,
    as_text: bool = False,
    exports_to_keep: int | None = 5,
    strip_default_attrs: bool | None = None,
) -> ExportStrategy:
    """Exports every time, as "Servo", and keeps the last `exports_to_keep`."""

    def export_fn(
        estimator: Any,
        export_dir_base: Any,
        checkpoint_path: Any = None,
        strip_default_attrs: bool = False,
    ) -> bytes:
        chosen = {"default_output_alternative_key": default_output_alternative_key}
        if isinstance(estimator, core.Estimator):
            if default_output_alternative_key is not None:
                raise ValueError(
                    "default_output_alternative_key is not supported in core Estimator. Name the "
                    "default in the export_outputs of its EstimatorSpec."
                )
            chosen = {}
        path = estimator.export_savedmodel(
            export_dir_base,
            serving_input_fn,
            assets_extra=assets_extra,
            as_text=as_text,
            checkpoint_path=checkpoint_path,
            strip_default_attrs=strip_default_attrs,
            **chosen,
        )
        writing.garbage_collect_exports(export_dir_base, exports_to_keep)
        return path

    return ExportStrategy("Servo", export_fn, strip_default_attrs)


def make_parsing_export_strategy(
    feature_columns: Any,
    default_output_alternative_key: Any = None,
    assets_extra: Mapping[str, Any] | None = None,
    as_text: bool = False,
    exports_to_keep: int | None = 5,
    target_core: bool = False,
    strip_default_attrs: bool | None = None,
) -> ExportStrategy:
    """`make_export_strategy`, for serialised Examples that hold the features of these columns."""
    build = (
        build_parsing_serving_input_receiver_fn if target_core else build_parsing_serving_input_fn
    )
    options = default_output_alternative_key, assets_extra, as_text, exports_to_keep
    spec = create_feature_spec_for_parsing(feature_columns)
    return make_export_strategy(build(spec), *options, strip_default_attrs)


class BestModelSelector:
    """Remembers the best results. `compare_fn(best, new)` says whether the new are better."""

    def __init__(self, event_file_pattern: str | None = None, compare_fn: Any = None) -> None:
        self._record = Record(compare_fn or loss_smaller)
        if event_file_pattern:
            self._record.recall(event_file_pattern)

    def update(self, checkpoint_path: str, eval_result: Any) -> tuple[str, Any]:
        """These two if the results are the best so far, and otherwise `("", None)`."""
        if not checkpoint_path:
            raise ValueError("Checkpoint path is empty.")
        if eval_result is None:
            raise ValueError(f"{checkpoint_path} has empty evaluation results.")
        return (checkpoint_path, eval_result) if self._record.offer(eval_result) else ("", None)


def make_best_model_export_strategy(
    serving_input_fn: Callable[[], Any],
    exports_to_keep: int | None = 1,
    model_dir: str | None = None,
    event_file_pattern: str | None = None,
    compare_fn: Any = None,
    default_output_alternative_key: Any = None,
    strip_default_attrs: bool | None = None,
) -> ExportStrategy:
    """Exports, as "best_model", whenever the results are the best so far."""
    inner = make_export_strategy(
        serving_input_fn,
        default_output_alternative_key,
        exports_to_keep=exports_to_keep,
        strip_default_attrs=strip_default_attrs,
    )
    pattern = model_dir and event_file_pattern and os.path.join(model_dir, event_file_pattern)
    selector = BestModelSelector(pattern, compare_fn)

    def export_fn(
        estimator: Any, export_dir_base: Any, checkpoint_path: Any, eval_result: Any = None
    ) -> Any:
        checkpoint = checkpoint_path or latest_checkpoint(estimator.model_dir)
        if not selector.update(checkpoint or "", eval_result)[0]:
            return ""
        folder = os.path.join(files.as_path(export_dir_base), os.path.basename(checkpoint or ""))
        return inner.export(estimator, folder, checkpoint, eval_result)

    return ExportStrategy("best_model", export_fn)
