"""Exporting a session bundle: a numbered folder with a checkpoint, a graph and signatures."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from google.protobuf import any_pb2

from headrace.base import gfile
from headrace.base.compat import as_text
from headrace.formats import protos
from headrace.graph import Operation, constant_value, get_default_graph, scopes
from headrace.graph.defaults import get_default_session

GRAPH_KEY = "serving_graph"
INIT_OP_KEY = "serving_init_op"
SIGNATURES_KEY = "serving_signatures"
ASSETS_KEY = "serving_assets"
ASSETS_DIRECTORY = "assets"
EXPORT_BASE_NAME = "export"
META_GRAPH_DEF_FILENAME = "export.meta"
VERSION_FORMAT_SPECIFIER = "%08d"


class Path(NamedTuple):
    path: str
    export_version: int


def largest_export_versions(n: int) -> Callable[[list[Path]], list[Path]]:
    """For `exports_to_keep`: the `n` newest."""
    return lambda paths: sorted(sorted(paths, key=lambda path: -path.export_version)[:n])


def _bindings(tensors: Mapping[str, Any]) -> dict[str, Any]:
    return {key: {"tensor_name": x.name} for key, x in tensors.items() if x is not None}


def regression_signature(input_tensor: Any, output_tensor: Any) -> Any:
    bindings = _bindings({"input": input_tensor, "output": output_tensor})
    return protos.Signature(regression_signature=bindings)


def classification_signature(
    input_tensor: Any, classes_tensor: Any = None, scores_tensor: Any = None
) -> Any:
    bindings = _bindings(
        {"input": input_tensor, "classes": classes_tensor, "scores": scores_tensor}
    )
    return protos.Signature(classification_signature=bindings)


def generic_signature(name_tensor_map: Mapping[str, Any]) -> Any:
    bindings = {k: protos.TensorBinding(tensor_name=x.name) for k, x in name_tensor_map.items()}
    return protos.Signature(generic_signature={"map": bindings})


def gfile_copy_callback(files_to_copy: Mapping[str, str], export_dir_path: str) -> None:
    """Copy files, given by their new names, into a folder."""
    gfile.MakeDirs(export_dir_path)
    for name, source in files_to_copy.items():
        gfile.Copy(source, os.path.join(export_dir_path, name), overwrite=True)


def _collect_packed(key: str, message: Any) -> None:
    packed = any_pb2.Any()
    packed.Pack(message)
    scopes.add_to_collection(key, packed)


class Exporter:
    """Call `init` once, and then `export` for each version."""

    def __init__(self, saver: Any) -> None:
        self._saver, self._has_init = saver, False
        self._assets: dict[str, str] = {}

    def init(
        self,
        graph_def: Any = None,
        init_op: Operation | None = None,
        clear_devices: bool = False,
        default_graph_signature: Any = None,
        named_graph_signatures: Any = None,
        assets_collection: Any = None,
        assets_callback: Any = gfile_copy_callback,
    ) -> None:
        """Put the signatures, and the graph to serve, in the default graph's collections."""
        if self._has_init:
            raise RuntimeError("init should be called only once")
        if init_op is not None and not isinstance(init_op, Operation):
            raise TypeError(f"init_op needs to be an Operation: {init_op}")
        self._has_init, self._assets_callback = True, assets_callback
        if graph_def is not None or clear_devices:
            served = protos.GraphDef()
            served.CopyFrom(graph_def or get_default_graph().as_graph_def())
            for node in served.node if clear_devices else ():
                node.device = ""
            _collect_packed(GRAPH_KEY, served)
        if init_op is not None:
            scopes.add_to_collection(INIT_OP_KEY, init_op)
        signatures = protos.Signatures(
            default_signature=default_graph_signature, named_signatures=named_graph_signatures
        )
        _collect_packed(SIGNATURES_KEY, signatures)
        for tensor in assets_collection or ():
            if (value := constant_value(tensor)) is None:
                raise TypeError(f"An asset must be a constant path, and {tensor.name} is not.")
            path = as_text(np.asarray(value).item())
            self._assets[name := os.path.basename(path)] = path
            binding = {"tensor_name": tensor.name}
            _collect_packed(ASSETS_KEY, protos.AssetFile(filename=name, tensor_binding=binding))

    def export(
        self,
        export_dir_base: str,
        global_step_tensor: Any,
        sess: Any = None,
        exports_to_keep: Any = None,
    ) -> bytes:
        """Write the version that `global_step_tensor` numbers, and give its folder."""
        if not self._has_init:
            raise RuntimeError("init must be called first")
        sess, base = sess or get_default_session(), as_text(export_dir_base)
        folder = os.path.join(base, VERSION_FORMAT_SPECIFIER % int(sess.run(global_step_tensor)))
        if gfile.Exists(folder):
            raise RuntimeError(
                f"Overwriting exports is not allowed. Duplicate export dir: {folder}"
            )
        gfile.MakeDirs(unfinished := f"{folder}-tmp")
        self._saver.save(sess, os.path.join(unfinished, EXPORT_BASE_NAME))
        if self._assets_callback and self._assets:
            self._assets_callback(self._assets, os.path.join(unfinished, ASSETS_DIRECTORY))
        gfile.Rename(unfinished, folder)
        if exports_to_keep:
            names = [name.rstrip("/") for name in gfile.ListDirectory(base)]
            paths = [
                Path(os.path.join(base, x), int(x)) for x in names if re.fullmatch(r"\d{8}", x)
            ]
            for old in set(paths) - set(exports_to_keep(sorted(paths))):
                gfile.DeleteRecursively(old.path)
        return os.fsencode(folder)
