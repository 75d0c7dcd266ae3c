"""Signatures: the named inputs and outputs by which a saved graph is called."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from headrace.base import dtypes
from headrace.base.shapes import TensorShape
from headrace.formats import protos
from headrace.graph import Graph, Operation, SparseTensor, Tensor, get_default_graph
from headrace.lib.train.saved_model import signature_constants as keys
from headrace.lib.variables.slices import within


def build_tensor_info(tensor: Any) -> protos.TensorInfo:
    """The name, type and shape of a tensor, variable or sparse tensor."""
    if not hasattr(tensor, "dtype") or not hasattr(tensor, "get_shape"):
        raise TypeError(f"build_tensor_info takes a tensor or a variable, not {tensor!r}.")
    info = protos.TensorInfo(
        dtype=tensor.dtype.as_datatype_enum, tensor_shape=tensor.get_shape().as_proto()
    )
    if isinstance(tensor, SparseTensor):
        info.coo_sparse.values_tensor_name = tensor.values.name
        info.coo_sparse.indices_tensor_name = tensor.indices.name
        info.coo_sparse.dense_shape_tensor_name = tensor.dense_shape.name
    else:
        info.name = tensor.name
    return info


def build_tensor_info_from_op(op: Operation) -> protos.TensorInfo:
    return protos.TensorInfo(name=op.name, tensor_shape=TensorShape(None).as_proto())


def get_tensor_from_tensor_info(
    tensor_info: Any, graph: Graph | None = None, import_scope: str | None = None
) -> Any:
    """The tensor or sparse tensor of `graph` that a `TensorInfo` names."""

    def find(name: str) -> Tensor:
        return (graph or get_default_graph()).get_tensor_by_name(within(import_scope, name))

    encoding, parts = tensor_info.WhichOneof("encoding"), tensor_info.coo_sparse
    if encoding == "name":
        return find(tensor_info.name)
    if encoding != "coo_sparse":
        raise ValueError(f"Invalid TensorInfo.encoding: {encoding}. It must name a tensor.")
    names = parts.indices_tensor_name, parts.values_tensor_name, parts.dense_shape_tensor_name
    return SparseTensor(*map(find, names))


def build_signature_def(
    inputs: Mapping[str, Any] | None = None,
    outputs: Mapping[str, Any] | None = None,
    method_name: str | None = None,
) -> protos.SignatureDef:
    """A signature of `TensorInfo`s, as `build_tensor_info` gives them."""
    for key, info in [*(inputs or {}).items(), *(outputs or {}).items()]:
        if not isinstance(info, protos.TensorInfo):
            raise TypeError(f"{key!r} must be a TensorInfo, not {info!r}. Use build_tensor_info.")
    return protos.SignatureDef(inputs=inputs, outputs=outputs, method_name=method_name)


def _of_tensors(inputs: Mapping[str, Any], outputs: Mapping[str, Any], method: str) -> Any:
    described_inputs, described_outputs = (
        {key: build_tensor_info(tensor) for key, tensor in side.items() if tensor is not None}
        for side in (inputs, outputs)
    )
    return build_signature_def(described_inputs, described_outputs, method)


def _require(tensor: Any, dtype: dtypes.DType, what: str) -> None:
    if tensor is None:
        raise ValueError(f"{what} cannot be None.")
    if getattr(tensor, "dtype", None) != dtype:
        raise ValueError(f"{what} must be a {dtype.name} Tensor, not {tensor!r}.")


def predict_signature_def(inputs: Mapping[str, Any], outputs: Mapping[str, Any]) -> Any:
    """A signature of any tensors."""
    for side, tensors in (("inputs", inputs), ("outputs", outputs)):
        if not tensors:
            raise ValueError(f"Prediction {side} cannot be None or empty.")
    return _of_tensors(inputs, outputs, keys.PREDICT_METHOD_NAME)


def regression_signature_def(examples: Tensor, predictions: Tensor) -> Any:
    """A signature from serialised Examples to floats."""
    _require(examples, dtypes.string, "Regression examples")
    _require(predictions, dtypes.float32, "Regression predictions")
    inputs, outputs = {keys.REGRESS_INPUTS: examples}, {keys.REGRESS_OUTPUTS: predictions}
    return _of_tensors(inputs, outputs, keys.REGRESS_METHOD_NAME)


def classification_signature_def(examples: Tensor, classes: Any, scores: Any) -> Any:
    """A signature from serialised Examples to the names of classes, their scores, or both."""
    _require(examples, dtypes.string, "Classification examples")
    if classes is None and scores is None:
        raise ValueError("Classification classes and scores cannot both be None.")
    if classes is not None:
        _require(classes, dtypes.string, "Classification classes")
    if scores is not None:
        _require(scores, dtypes.float32, "Classification scores")
    outputs = {keys.CLASSIFY_OUTPUT_CLASSES: classes, keys.CLASSIFY_OUTPUT_SCORES: scores}
    return _of_tensors({keys.CLASSIFY_INPUTS: examples}, outputs, keys.CLASSIFY_METHOD_NAME)


def is_valid_signature(signature_def: Any) -> bool:
    """Whether it is a predict, regress or classify signature that a server can use."""
    if signature_def is None:
        return False
    inputs, outputs = (
        {(key, info.dtype) for key, info in side.items()}
        for side in (signature_def.inputs, signature_def.outputs)
    )
    string, real = dtypes.string.as_datatype_enum, dtypes.float32.as_datatype_enum
    allowed = {
        keys.REGRESS_METHOD_NAME: {(keys.REGRESS_OUTPUTS, real)},
        keys.CLASSIFY_METHOD_NAME: {
            (keys.CLASSIFY_OUTPUT_CLASSES, string),
            (keys.CLASSIFY_OUTPUT_SCORES, real),
        },
    }.get(signature_def.method_name)
    if allowed is None:
        return signature_def.method_name == keys.PREDICT_METHOD_NAME and bool(inputs and outputs)
    return inputs == {(keys.CLASSIFY_INPUTS, string)} and bool(outputs) and outputs <= allowed
