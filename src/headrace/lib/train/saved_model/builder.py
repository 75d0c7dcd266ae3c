"""Writing a SavedModel."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable, Mapping
from typing import Any

from headrace.base import dtypes, files, logging
from headrace.formats import protos
from headrace.graph import GraphKeys, Operation, Tensor, control_dependencies, get_default_graph
from headrace.lib import variables
from headrace.lib.train.saved_model import constants, signature_constants, signatures, tag_constants
from headrace.lib.train.saving.saver import Saver
from headrace.ops import basics, exporting

_ASSET_TYPE_URL = "type.googleapis.com/tensorflow.AssetFileDef"


def variables_prefix(export_dir: str) -> str:
    return os.path.join(export_dir, constants.VARIABLES_DIRECTORY, constants.VARIABLES_FILENAME)


class SavedModelBuilder:
    """Writes a folder: the variables once, then any number of tagged graphs that share them.

    `save` writes the file that makes the folder a SavedModel, so no reader sees half of one.
    """

    def __init__(self, export_dir: files.AnyPath) -> None:
        self._folder = files.as_path(export_dir)
        if files.exists(self._folder) and files.list_directory(self._folder):
            raise AssertionError(
                "Export directory already exists, and isn't empty. Choose another, or delete it "
                f"first: {self._folder}"
            )
        files.make_directories(self._folder)
        self._model = protos.SavedModel(
            saved_model_schema_version=constants.SAVED_MODEL_SCHEMA_VERSION
        )
        self._has_variables = False
        #: The source of each file in the assets folder.
        self._assets: dict[str, str] = {}

    def add_meta_graph_and_variables(
        self,
        sess: Any,
        tags: Iterable[str],
        signature_def_map: Mapping[str, Any] | None = None,
        assets_collection: Iterable[Tensor] | None = None,
        legacy_init_op: Operation | None = None,
        clear_devices: bool = False,
        main_op: Operation | None = None,
        strip_default_attrs: bool = False,
        saver: Saver | None = None,
    ) -> None:
        """Add the default graph, and write the session's variables. This comes first, and once."""
        if self._has_variables:
            raise AssertionError(
                "Graph state including variables and assets has already been saved. Add further "
                "graphs with `add_meta_graph()`."
            )
        init_op = main_op or legacy_init_op
        saver = self._prepare(tags, signature_def_map, assets_collection, init_op, saver)
        prefix = variables_prefix(self._folder)
        files.make_directories(os.path.dirname(prefix))
        saver.save(sess, prefix, write_meta_graph=False, write_state=False)
        self._add(saver, tags, signature_def_map, clear_devices, strip_default_attrs)
        self._has_variables = True

    def add_meta_graph(
        self,
        tags: Iterable[str],
        signature_def_map: Mapping[str, Any] | None = None,
        assets_collection: Iterable[Tensor] | None = None,
        legacy_init_op: Operation | None = None,
        clear_devices: bool = False,
        main_op: Operation | None = None,
        strip_default_attrs: bool = False,
        saver: Saver | None = None,
    ) -> None:
        """Add the default graph, which uses the variables that are written already."""
        if not self._has_variables:
            raise AssertionError(
                "Graph state including variables and assets has not been saved yet. Call "
                "`add_meta_graph_and_variables()` first."
            )
        init_op = main_op or legacy_init_op
        saver = self._prepare(tags, signature_def_map, assets_collection, init_op, saver)
        self._add(saver, tags, signature_def_map, clear_devices, strip_default_attrs)

    def save(self, as_text: bool = False) -> bytes:
        """Finish the folder, and give the path of the file that holds its graphs."""
        name = (
            constants.SAVED_MODEL_FILENAME_PBTXT if as_text else constants.SAVED_MODEL_FILENAME_PB
        )
        path = os.path.join(self._folder, name)
        exporting.write_proto(self._model, path, as_text)
        logging.info("SavedModel written to: %s", path)
        return os.fsencode(path)

    def _prepare(
        self, tags: Any, signature_map: Any, assets: Any, init_op: Any, saver: Any
    ) -> Saver:
        if isinstance(tags, str | bytes):
            raise TypeError(f"tags must be a list of strings, such as [{tags!r}].")
        _check_signatures(signature_map or {})
        graph = get_default_graph()
        if init_op is not None:
            if not isinstance(init_op, Operation):
                raise TypeError(f"main_op needs to be an Operation: {init_op!r}")
            for key in (constants.MAIN_OP_KEY, constants.LEGACY_INIT_OP_KEY):
                if graph.get_collection(key):
                    raise ValueError(f"Graph already contains one or more main ops in {key}.")
            graph.add_to_collection(constants.MAIN_OP_KEY, init_op)
        for tensor in assets or ():
            graph.add_to_collection(constants.ASSETS_KEY, self._copy_asset(tensor))
        return saver or Saver(sharded=True, allow_empty=True)

    def _add(self, saver: Saver, tags: Any, signature_map: Any, clear: bool, strip: bool) -> None:
        meta_graph = saver.export_meta_graph(clear_devices=clear, strip_default_attrs=strip)
        meta_graph.meta_info_def.tags.extend(tags)
        for key, signature in (signature_map or {}).items():
            meta_graph.signature_def[key].CopyFrom(signature)
        self._model.meta_graphs.append(meta_graph)

    def _copy_asset(self, tensor: Tensor) -> Any:
        """Copy the file that a constant names, and give the record of it."""
        is_constant = isinstance(tensor, Tensor) and tensor.op.type == "Const"
        if not is_constant or tensor.dtype is not dtypes.string or tensor.dims != ():
            raise TypeError(f"Asset path tensor must be a constant scalar string, not {tensor!r}.")
        source = files.as_path(tensor.op.attrs["value"].item())
        stem = os.path.basename(source)
        for name in itertools.chain([stem], (f"{stem}_{n}" for n in itertools.count(1))):
            if _is_same_file(self._assets.setdefault(name, source), source):
                break
        target = os.path.join(self._folder, constants.ASSETS_DIRECTORY, name)
        if not files.exists(target):
            files.make_directories(os.path.dirname(target))
            with files.replacing(target) as stream:
                stream.write(files.read_bytes(source))
        record = protos.AssetFileDef(filename=name, tensor_info={"name": tensor.name})
        listing = protos.CollectionDef.AnyList()
        return listing.value.add(type_url=_ASSET_TYPE_URL, value=record.SerializeToString())


def _is_same_file(first: str, second: str) -> bool:
    return first == second or files.read_bytes(first) == files.read_bytes(second)


def _check_signatures(signature_map: Mapping[str, Any]) -> None:
    for name, signature in signature_map.items():
        if name in (constants.INIT_OP_SIGNATURE_KEY, constants.TRAIN_OP_SIGNATURE_KEY):
            raise KeyError(f'SignatureDef map key "{name}" is reserved. Use another.')
        for key, info in [*signature.inputs.items(), *signature.outputs.items()]:
            if (
                not info.WhichOneof("encoding")
                or not info.dtype
                or not info.HasField("tensor_shape")
            ):
                raise AssertionError(
                    f"All TensorInfo protos used in the SignatureDefs must have a name, a dtype "
                    f"and a shape, and {key!r} of {name!r} does not. Use build_tensor_info."
                )


def simple_save(
    session: Any,
    export_dir: files.AnyPath,
    inputs: Mapping[str, Any],
    outputs: Mapping[str, Any],
    legacy_init_op: Operation | None = None,
) -> None:
    """Write the session's graph for serving, with one predict signature."""
    signature = signatures.predict_signature_def(inputs, outputs)
    builder = SavedModelBuilder(export_dir)
    with session.graph.as_default():
        builder.add_meta_graph_and_variables(
            session,
            [tag_constants.SERVING],
            {signature_constants.DEFAULT_SERVING_SIGNATURE_DEF_KEY: signature},
            session.graph.get_collection(GraphKeys.ASSET_FILEPATHS),
            main_op=legacy_init_op,
            clear_devices=True,
        )
    builder.save()


def main_op() -> Operation:
    """An op that initialises all variables and tables. It undoes what loading has restored."""
    tables = get_default_graph().get_collection(GraphKeys.TABLE_INITIALIZERS)
    initializers = variables.global_variables_initializer(), variables.local_variables_initializer()
    return basics.group(*initializers, *tables)


def main_op_with_restore(restore_op_name: Any) -> Operation:
    """`main_op`, and then an op that restores."""
    with control_dependencies([main_op()]):
        return basics.group(get_default_graph().as_graph_element(restore_op_name))
