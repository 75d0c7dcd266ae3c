"""Writing exports, each in a folder that is named for its time."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from headrace.base import errors, files, logging, staging
from headrace.base.files import AnyPath
from headrace.graph import GraphKeys, convert_to_tensor, get_default_graph
from headrace.graph import control_dependencies as after
from headrace.lib.estimator.export.outputs import ExportOutput
from headrace.lib.train.saved_model import loader, signatures
from headrace.lib.train.saved_model.builder import SavedModelBuilder
from headrace.lib.train.saving.saver import Saver
from headrace.lib.train.supervised import Scaffold
from headrace.ops import basics
from headrace.runtime.session.session import Session

_STAMP_DIGITS = 10
_TRAIN_OP_KEY = "saved_model_train_op"


def _stamped_folders(base: str) -> dict[int, bool]:
    """Each time that names a folder, oldest first, and whether that export is finished."""
    names = [name.rstrip("/") for name in files.list_directory(base)] if files.exists(base) else []
    # A store moves a folder file by file, and keeps the one that is staged until all are there.
    moving = {
        name.removeprefix("temp-")[:_STAMP_DIGITS] for name in names if staging.is_staged(name)
    }
    return {
        int(name): name not in moving
        or loader.maybe_saved_model_directory(os.path.join(base, name))
        for name in names
        if len(name) == _STAMP_DIGITS and name.isdecimal()
    }


def exports_in(export_dir_base: AnyPath) -> list[tuple[int, str]]:
    """The time and path of each finished export, oldest first."""
    base = files.as_path(export_dir_base)
    stamps = [stamp for stamp, is_finished in _stamped_folders(base).items() if is_finished]
    return [(stamp, os.path.join(base, f"{stamp:0{_STAMP_DIGITS}d}")) for stamp in stamps]


def get_timestamped_export_dir(export_dir_base: AnyPath) -> bytes:
    """A new folder's name. One made within the second of the last takes the next number."""
    taken = _stamped_folders(files.as_path(export_dir_base))
    now = int(time.time())
    stamp = max([now, *(other + 1 for other in taken if other < now + 3600)])
    return os.fsencode(os.path.join(files.as_path(export_dir_base), str(stamp)))


def get_temp_export_dir(timestamped_export_dir: AnyPath) -> bytes:
    """Where an export is written, under a name that servers pass over."""
    base, name = os.path.split(files.as_path(timestamped_export_dir))
    return os.fsencode(os.path.join(base, f"temp-{name}"))


def garbage_collect_exports(export_dir_base: AnyPath, exports_to_keep: int | None) -> None:
    """Delete all but the newest exports."""
    for _, path in exports_in(export_dir_base)[:-exports_to_keep] if exports_to_keep else ():
        try:
            files.remove_tree(path)
        except errors.NotFoundError as error:
            logging.warning("Can not delete %s recursively: %s", path, error)


class Export:
    """One SavedModel in the making. `path` is where it will be."""

    def __init__(self, export_dir_base: AnyPath, checkpoint: str, session_config: Any) -> None:
        self.path = get_timestamped_export_dir(export_dir_base)
        self.staging = files.as_path(get_temp_export_dir(self.path)) + staging.new_suffix()
        self.builder = SavedModelBuilder(self.staging)
        self._checkpoint, self._session_config = checkpoint, session_config
        self._has_variables = False

    def add_graph(
        self,
        tags: Sequence[str],
        signature_map: Mapping[str, Any],
        scaffold: Scaffold | None,
        strip_default_attrs: bool,
        train_op: Any = None,
    ) -> None:
        """Add the default graph. The first one's variables are the ones that are saved."""
        graph, scaffold = get_default_graph(), scaffold or Scaffold()
        saver = scaffold.saver or Saver(sharded=True)
        saver.build()
        local_init_op = scaffold.local_init_op
        if local_init_op is None:
            local_init_op = Scaffold.default_local_init_op()
        if train_op is not None:
            graph.add_to_collection(_TRAIN_OP_KEY, train_op)
        details: dict[str, Any] = {
            "signature_def_map": signature_map,
            "assets_collection": graph.get_collection(GraphKeys.ASSET_FILEPATHS),
            "main_op": local_init_op,
            "strip_default_attrs": strip_default_attrs,
            "saver": saver,
        }
        with Session(config=self._session_config) as session:
            try:
                saver.restore(session, self._checkpoint)
            except errors.NotFoundError as error:
                raise ValueError(
                    "Could not load all requested variables from checkpoint. model_fn must make "
                    f"no variable for serving that it does not make for training. {error.message}"
                ) from None
            if self._has_variables:
                self.builder.add_meta_graph(tags, **details)
            else:
                self.builder.add_meta_graph_and_variables(session, tags, **details)
        self._has_variables = True


@contextlib.contextmanager
def exporting(
    export_dir_base: AnyPath,
    checkpoint: str,
    session_config: Any,
    assets_extra: Mapping[str, AnyPath] | None,
    as_text: bool,
) -> Iterator[Export]:
    """An export, which appears whole when the block ends, or not at all."""
    export = Export(export_dir_base, checkpoint, session_config)
    try:
        yield export
        export.builder.save(as_text)
        for name, source in (assets_extra or {}).items():
            target = os.path.join(export.staging, "assets.extra", files.as_path(name))
            files.make_directories(os.path.dirname(target))
            files.copy(source, target)
        files.rename(export.staging, export.path)
    except BaseException:
        with contextlib.suppress(errors.OpError):
            files.remove_tree(export.staging)
        raise


class SupervisedOutput(ExportOutput):
    """The loss, predictions and metrics of a graph that is exported to train or evaluate."""

    def __init__(self, spec: Any, method_name: str) -> None:
        self._method_name = method_name
        self._outputs = {"loss": spec.loss}
        if isinstance(spec.predictions, dict):
            self._outputs |= {f"predictions/{k}": v for k, v in spec.predictions.items()}
        else:
            self._outputs["predictions"] = spec.predictions
        for key, (value, update) in spec.eval_metric_ops.items():
            if not hasattr(update, "dtype"):  # a signature names tensors only
                with after([update]):
                    update = basics.identity(convert_to_tensor([]), "metric_op_wrapper")
            self._outputs |= {f"metrics/{key}/value": value, f"metrics/{key}/update_op": update}

    def as_signature_def(self, receiver_tensors: Mapping[str, Any]) -> Any:
        inputs, outputs = (
            {key: signatures.build_tensor_info(tensor) for key, tensor in side.items()}
            for side in (receiver_tensors, self._outputs)
        )
        return signatures.build_signature_def(inputs, outputs, self._method_name)
