"""`Saver`: runs the ops that save and restore, and keeps the most recent checkpoints."""

from __future__ import annotations

import numbers
import os
import time
from collections.abc import Sequence
from typing import Any

from headrace.base import errors, files, logging
from headrace.base.files import AnyPath
from headrace.base.uninterrupted import uninterrupted
from headrace.formats import checkpoint, protos
from headrace.graph import GraphKeys, get_default_graph
from headrace.lib.train import step_counter
from headrace.lib.train.saving import management, shards
from headrace.lib.train.saving.builder import V2, BaseSaverBuilder
from headrace.lib.train.saving.meta_graphs import export_meta_graph, refuse_debug_info
from headrace.lib.variables.slices import within, without

_OP_NAME_FIELDS = ("filename_tensor_name", "save_tensor_name", "restore_op_name")


class Saver:
    """Saves variables to checkpoints, and restores them.

    `var_list` is a list of variables, or a dict that gives each its name in the checkpoint; by
    default, the global variables and saveable objects that exist now. Of its own checkpoints a
    saver keeps the last `max_to_keep`, and one for every `keep_checkpoint_every_n_hours`.
    """

    def __init__(
        self,
        var_list: Any = None,
        reshape: bool = False,
        sharded: bool = False,
        max_to_keep: int | None = 5,
        keep_checkpoint_every_n_hours: float = 10000.0,
        name: str | None = None,
        restore_sequentially: bool = False,
        saver_def: Any = None,
        builder: Any = None,
        defer_build: bool = False,
        allow_empty: bool = False,
        write_version: int = V2,
        pad_step_number: bool = False,
        save_relative_paths: bool = False,
        filename: str | None = None,
    ) -> None:
        if defer_build and var_list:
            raise ValueError(
                "If `var_list` is provided then build cannot be deferred. Leave out one of them."
            )
        if saver_def is not None:
            _check_saver_def(saver_def)
        self.saver_def = saver_def
        self._var_list, self._allow_empty = var_list, allow_empty
        self._builder = builder or BaseSaverBuilder(write_version)
        self._build_options: dict[str, Any] = {
            "reshape": reshape,
            "sharded": sharded,
            "max_to_keep": max_to_keep,
            "keep_checkpoint_every_n_hours": keep_checkpoint_every_n_hours,
            "name": name,
            "restore_sequentially": restore_sequentially,
            "filename": filename,
        }
        self._pad_step_number, self._save_relative_paths = pad_step_number, save_relative_paths
        self._is_built = False
        #: The prefix and time of each checkpoint that may yet be deleted, oldest first.
        self._last_checkpoints: list[tuple[str, float]] = []
        self._saves_listed = 0
        #: Where the span of `keep_checkpoint_every_n_hours` that has no keeper yet begins.
        self._span_start = time.time()
        if not defer_build:
            self.build()

    def build(self) -> None:
        """Add the ops to the graph, if that was deferred."""
        if self._is_built:
            return
        if self.saver_def is None:
            if self._var_list is None:
                keys = (GraphKeys.GLOBAL_VARIABLES, GraphKeys.SAVEABLE_OBJECTS)
                self._var_list = [
                    x for key in keys for x in get_default_graph().get_collection(key)
                ]
            if hasattr(self._var_list, "__next__"):
                self._var_list = list(self._var_list)
            if not hasattr(self._var_list, "__len__") or len(self._var_list):
                self.saver_def = self._builder.build(self._var_list, **self._build_options)
            elif not self._allow_empty:
                raise ValueError(
                    "No variables to save. Make the Saver after the model, in the same graph."
                )
        elif scope := self._build_options["name"]:
            self.saver_def = _renamed(self.saver_def, lambda name: within(scope, name))
        self._is_built, self._span_start = True, time.time()

    def save(
        self,
        sess: Any,
        save_path: AnyPath,
        global_step: Any = None,
        latest_filename: str | None = None,
        meta_graph_suffix: str = "meta",
        write_meta_graph: bool = True,
        write_state: bool = True,
        strip_default_attrs: bool = False,
        save_debug_info: bool = False,
    ) -> str | None:
        """Write a checkpoint, and give the prefix to restore it by; None for an empty saver."""
        self._check_ready(sess)
        refuse_debug_info(save_debug_info)
        prefix = files.as_path(save_path)
        if global_step is not None:
            if not isinstance(global_step, numbers.Integral):
                global_step = step_counter.global_step(sess, global_step)
            prefix += f"-{int(global_step):0{8 if self._pad_step_number else 1}d}"
        _check_state_name(latest_filename or "checkpoint", prefix)
        listed_before = self._saves_listed
        if self.saver_def is not None:
            prefix = self._write_variables(sess, prefix)
        try:
            # Before the checkpoint is listed, so that whoever finds it finds its graph too.
            if write_meta_graph:
                with sess.graph.as_default():
                    self.export_meta_graph(
                        management.meta_graph_filename(prefix, meta_graph_suffix),
                        strip_default_attrs=strip_default_attrs,
                    )
        finally:
            if write_state and self.saver_def is not None:
                naming = prefix, latest_filename, meta_graph_suffix
                if failure := uninterrupted(self, lambda: self._record(*naming, listed_before)):
                    logging.warning("Could not delete an old checkpoint: %s", failure)
        return None if self.saver_def is None else prefix

    def restore(self, sess: Any, save_path: AnyPath | None) -> None:
        """Set the variables from a checkpoint: all of them or, if it raises, none."""
        self._check_ready(sess)
        if self.saver_def is None:
            return
        if save_path is None:
            raise ValueError(
                "Can't load save_path when it is None. tf.train.latest_checkpoint gives None for "
                "a folder that lists no checkpoint."
            )
        prefix = files.as_path(save_path)
        if not checkpoint.exists(prefix):
            advice = checkpoint.why_absent(prefix)
            message = f"The passed save_path is not a valid checkpoint: {prefix}. {advice}"
            has_folder = files.is_directory(os.path.dirname(prefix) or ".")
            raise ValueError(message) if has_folder else errors.NotFoundError.of(message)
        logging.info("Restoring parameters from %s", prefix)
        sess.run(self.saver_def.restore_op_name, self._feed(prefix))

    def _check_ready(self, sess: Any) -> None:
        if not self._is_built:
            raise RuntimeError("`build()` should be called first, since defer_build is True.")
        if not hasattr(sess, "run"):
            raise TypeError(f"'sess' must be a Session; {sess!r}")

    def _feed(self, prefix: str) -> dict[str, bytes]:
        return {self.saver_def.filename_tensor_name: os.fsencode(prefix)}

    def _write_variables(self, sess: Any, prefix: str) -> str:
        """Gives the prefix or, for the shards of a V1 checkpoint, their pattern."""
        if self.saver_def.sharded:
            return shards.save(sess, self.saver_def, prefix)
        return os.fsdecode(sess.run(self.saver_def.save_tensor_name, self._feed(prefix)))

    # Which checkpoints are kept

    def _record(
        self, prefix: str, latest_filename: str | None, meta_graph_suffix: str, listed_before: int
    ) -> errors.OpError | None:
        """List a new checkpoint, and only then delete the one that it displaces, or say why not."""
        if self._saves_listed != listed_before and not checkpoint.exists(prefix):
            # A save that began later, as in a signal handler, has displaced this one already.
            return self._delete(prefix, meta_graph_suffix)
        recent, displaced = list(self._last_checkpoints), None
        if self.saver_def.max_to_keep:
            same = os.path.realpath(prefix)
            recent = [entry for entry in recent if os.path.realpath(entry[0]) != same]
            recent.append((prefix, time.time()))
            if len(recent) > max(1, self.saver_def.max_to_keep):
                displaced = recent.pop(0)
        listing = protos.CheckpointState(
            model_checkpoint_path=prefix,
            all_model_checkpoint_paths=[path for path, _ in recent if path != prefix] + [prefix],
        )
        checkpoint.write_state(
            os.path.dirname(prefix),
            listing,
            latest_filename,
            relative_paths=self._save_relative_paths,
        )
        self._last_checkpoints = recent
        self._saves_listed += 1
        return self._retire(*displaced, meta_graph_suffix) if displaced else None

    def _retire(self, prefix: str, saved_at: float, meta_suffix: str) -> errors.OpError | None:
        span_end = self._span_start + self.saver_def.keep_checkpoint_every_n_hours * 3600
        if saved_at <= span_end:
            return self._delete(prefix, meta_suffix)
        self._span_start = span_end
        return None

    def _delete(self, prefix: str, meta_graph_suffix: str) -> errors.OpError | None:
        try:
            management.remove_checkpoint(prefix, self.saver_def.version, meta_graph_suffix)
        except errors.OpError as error:
            return error
        return None

    @property
    def last_checkpoints(self) -> list[str]:
        """The prefixes of the checkpoints that may yet be deleted, oldest first."""
        return [prefix for prefix, _ in self._last_checkpoints]

    def set_last_checkpoints(self, last_checkpoints: Sequence[AnyPath]) -> None:
        """Replace that list with checkpoints of unknown age, which are never deleted."""
        self.set_last_checkpoints_with_time([(path, float("inf")) for path in last_checkpoints])

    def set_last_checkpoints_with_time(
        self, last_checkpoints_with_time: Sequence[tuple[AnyPath, float]]
    ) -> None:
        """Replace that list, with a time in seconds since 1970 for each checkpoint."""
        self._last_checkpoints = [(files.as_path(p), at) for p, at in last_checkpoints_with_time]

    def recover_last_checkpoints(self, checkpoint_paths: Sequence[AnyPath]) -> None:
        """Take charge of those of these checkpoints that exist, as after a restart."""
        self.set_last_checkpoints_with_time(
            [(p, at) for p in checkpoint_paths for at in management.get_checkpoint_mtimes([p])]
        )

    # As a protocol buffer

    def as_saver_def(self) -> Any:
        return self.saver_def

    def to_proto(self, export_scope: str | None = None) -> Any:
        """The `SaverDef`, or None for a saver outside `export_scope`."""
        if export_scope is None or self.saver_def is None:
            return self.saver_def
        if not all(getattr(self.saver_def, f).startswith(export_scope) for f in _OP_NAME_FIELDS):
            return None
        return _renamed(self.saver_def, lambda name: without(export_scope, name))

    @staticmethod
    def from_proto(saver_def: Any, import_scope: str | None = None) -> Saver:
        """A saver that runs the ops which a `SaverDef` names."""
        return Saver(saver_def=saver_def, name=import_scope)

    def export_meta_graph(
        self,
        filename: AnyPath | None = None,
        collection_list: Any = None,
        as_text: bool = False,
        export_scope: str | None = None,
        clear_devices: bool = False,
        clear_extraneous_savers: bool = False,
        strip_default_attrs: bool = False,
        save_debug_info: bool = False,
    ) -> protos.MetaGraphDef:
        """The default graph and this saver as a `MetaGraphDef`; see `export_meta_graph`."""
        return export_meta_graph(
            filename,
            saver_def=self.saver_def,
            collection_list=collection_list,
            as_text=as_text,
            export_scope=export_scope,
            clear_devices=clear_devices,
            clear_extraneous_savers=clear_extraneous_savers,
            strip_default_attrs=strip_default_attrs,
            save_debug_info=save_debug_info,
        )


def _check_saver_def(saver_def: Any) -> None:
    if not isinstance(saver_def, protos.SaverDef):
        raise ValueError(f"saver_def must be a tf.train.SaverDef, not {saver_def!r}")
    if not saver_def.save_tensor_name or not saver_def.restore_op_name:
        raise ValueError(f"saver_def must name its save tensor and its restore op: {saver_def}")


def _check_state_name(state_name: str, prefix: str) -> None:
    if os.path.dirname(state_name):
        raise ValueError(f"'latest_filename' must not contain path components: {state_name}")
    if os.path.basename(prefix) == state_name:
        raise ValueError(
            f"'latest_filename' collides with 'save_path': the file {prefix} lists the folder's "
            "checkpoints. Save under another name, or give a global_step."
        )


def _renamed(saver_def: Any, rename: Any) -> protos.SaverDef:
    renamed = protos.SaverDef()
    renamed.CopyFrom(saver_def)
    for field in _OP_NAME_FIELDS:
        setattr(renamed, field, rename(getattr(saver_def, field)))
    return renamed
