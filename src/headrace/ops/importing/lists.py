"""TensorFlow's TensorArray ops, as ops on lists.

There an array is changed in place through its handle, and a float called its flow only orders the
changes. Here the flow is the list itself, and the handle is the list as it was made: empty. The
handle of a gradient is a list of zeros, so writes to it, and sums of their flows, add up.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from headrace.base import dtypes
from headrace.base.dtypes import DType
from headrace.graph import Dims, Operation, Tensor, as_dims, constant, control_dependencies, dims
from headrace.ops import array, basics, math
from headrace.ops.control import lists
from headrace.ops.importing.converters import converts
from headrace.ops.importing.definitions import Unsupported
from headrace.ops.importing.nodes import Node, Port
from headrace.ops.importing.variants import ListResize

#: The ops whose result is a list if their input is.
PASSING = ("Identity", "Snapshot", "StopGradient")
SUMS = ("Add", "AddN", "AddV2")
_CARRYING = (*PASSING, *SUMS, "Enter", "Exit", "Merge", "NextIteration", "Switch")
#: Which output of each op is a flow.
_FLOWS = {
    "TensorArrayV3": 1, "TensorArrayGradV3": 1, "TensorArrayWriteV3": 0, "TensorArrayScatterV3": 0,
    "TensorArraySplitV3": 0,
}  # fmt: skip


def carrying_flows(nodes: Mapping[str, Node]) -> set[str]:
    """The nodes that a flow passes through."""
    users: dict[Port, list[Node]] = defaultdict(list)
    pending = [Port(node.name, _FLOWS[node.op]) for node in nodes.values() if node.op in _FLOWS]
    for node in nodes.values() if pending else ():
        for port in node.inputs if node.op in _CARRYING else ():
            users[port].append(node)
    found: set[str] = set()
    while pending:
        for node in users.pop(pending.pop(), ()):
            found.add(node.name)
            pending += [Port(node.name, index) for index in range(1 + (node.op == "Switch"))]
    return found


def as_list(flow: Tensor) -> Tensor:
    """A flow that no array gave is the zero that a gradient starts from."""
    return flow if flow.dtype is dtypes.variant else lists.ListNothing()


def as_type(tensor: Tensor, dtype: DType) -> Tensor:
    """Converts between a list and the float that TensorFlow has for it."""
    if dtype is dtypes.variant and tensor.dtype is dtypes.float32:
        return as_list(tensor)
    if dtype is dtypes.float32 and tensor.dtype is dtypes.variant:
        with control_dependencies([tensor]):
            return constant(0.0, name="flow")
    return tensor


def total(name: str, flows: Iterable[Tensor]) -> Tensor:
    return lists.ListSum([flow for flow in flows if flow.dtype is dtypes.variant], name=name)


def _maker(handle: Tensor) -> Operation:
    op = handle.op
    while op.type in (*PASSING, "History", "HistoryAt"):
        op = op.inputs[0].op
    if op.type not in ("TensorListReserve", "ListZeros"):
        raise Unsupported("on a TensorArray that is chosen at run time")
    return op


def _is_gradient(handle: Tensor) -> bool:
    return _maker(handle).type == "ListZeros"


def _forward(handle: Tensor) -> Operation:
    maker = _maker(handle)
    return _forward(maker.inputs[0]) if maker.type == "ListZeros" else maker


def _shape_input(sizes: Dims) -> Tensor:
    value = -1 if sizes is None else [-1 if size is None else size for size in sizes]
    return constant(np.array(value, np.int32), name="element_shape")


def _element_dims(handle: Tensor) -> Dims:
    return _forward(handle).attrs.get("_element_dims", [None])[0]


def _learn(handle: Tensor, element: Dims) -> None:
    maker = _forward(handle)
    if maker.attrs.get("_identical_elements") and element is not None:
        maker.attrs["_element_dims"][0] = dims.merge(_element_dims(handle), element)


@converts("TensorArrayV3")
def _array(node: Node, name: str, size: Tensor) -> Any:
    element = node.attr("element_shape")
    handle = lists.TensorListReserve(
        _shape_input(element),
        size,
        element_dtype=node.attr("dtype"),
        dynamic_size=node.attr("dynamic_size"),
        name=name,
    )
    handle.op.attrs["_element_dims"] = [element]
    handle.op.attrs["_identical_elements"] = node.attr("identical_element_shapes", False)
    return handle, handle


@converts("TensorArrayGradV3")
def _gradient(node: Node, name: str, handle: Tensor, flow: Tensor) -> Any:
    return lists.ListZeros(handle, name=name), flow


@converts("TensorArraySizeV3")
def _size(node: Node, name: str, handle: Tensor, flow: Tensor) -> Tensor:
    if _forward(handle).attrs["dynamic_size"]:
        return lists.TensorListLength(as_list(flow), name=name)
    if handle.op.type == "TensorListReserve":  # then it is known before the loop has run
        return basics.Identity(handle.op.inputs[1], name=name)
    return lists.TensorListLength(handle, name=name)


@converts("TensorArrayWriteV3")
def _write(node: Node, name: str, handle: Tensor, index: Tensor, item: Tensor, flow: Tensor) -> Any:
    if _is_gradient(handle):
        rows, indices = array.expand_dims(item, 0), array.expand_dims(index, 0)
        return lists.ListAdd(handle, rows, indices, name=name)
    _learn(handle, item.dims)
    return lists.TensorListSetItem(as_list(flow), index, item, name=name)


@converts("TensorArrayScatterV3")
def _scatter(node: Node, name: str, handle: Tensor, at: Tensor, rows: Tensor, flow: Tensor) -> Any:
    if _is_gradient(handle):
        return lists.ListAdd(handle, rows, at, name=name)
    _learn(handle, rows.dims and rows.dims[1:])
    return lists.TensorListScatter(as_list(flow), rows, at, name=name)


@converts("TensorArraySplitV3")
def _split(node: Node, name: str, handle: Tensor, value: Tensor, sizes: Any, flow: Tensor) -> Any:
    if _is_gradient(handle):
        return lists.ListSplit(handle, value, sizes, name=name)
    _forward(handle).attrs["_split_from"] = [value, sizes]
    return lists.ListSplit(as_list(flow), value, sizes, name=name)


@converts("TensorArrayReadV3", "TensorArrayGatherV3")
def _read(node: Node, name: str, handle: Tensor, index: Tensor, flow: Tensor) -> Tensor:
    element = dims.merge(_element_dims(handle), node.attr("element_shape"))
    read = lists.TensorListGetItem if node.op == "TensorArrayReadV3" else lists.TensorListGather
    shape = _shape_input(element)
    return read(as_list(flow), index, shape, element_dtype=node.attr("dtype"), name=name)


@converts("TensorArrayConcatV3")
def _concat(node: Node, name: str, handle: Tensor, flow: Tensor) -> Any:
    if _is_gradient(handle) and "_split_from" in _forward(handle).attrs:
        value, sizes = _forward(handle).attrs["_split_from"]  # for the pieces that are all zeros
        shape = array.shape(value)
        return lists.ListJoin(
            as_list(flow), sizes, shape, element_dtype=value.dtype, name=name
        ), sizes
    rest = node.attr("element_shape_except0")
    element = _element_dims(handle) or (None if rest is None else (None, *rest))
    return lists.TensorListConcat(
        as_list(flow), element_dtype=node.attr("dtype"), element_shape=element, name=name
    )


@converts("TensorArrayCloseV3", "StackCloseV2")
def _close(node: Node, name: str, handle: Tensor) -> Operation:
    return basics.no_op(name)


@converts("TensorListFromTensor")
def _from_tensor(node: Node, name: str, rows: Tensor, element_shape: Tensor) -> Tensor:
    count = array.shape(rows)[0]
    empty = lists.TensorListReserve(element_shape, count, element_dtype=rows.dtype)
    return lists.TensorListScatter(empty, rows, math.range(count), name=name)


@converts("TensorListSplit")
def _from_pieces(node: Node, name: str, value: Tensor, shape: Tensor, sizes: Tensor) -> Tensor:
    empty = lists.TensorListReserve(shape, array.size(sizes), element_dtype=value.dtype)
    return lists.ListSplit(empty, value, sizes, name=name)


@converts("TensorListConcatV2")
def _concat_rows(node: Node, name: str, items: Tensor, shape: Tensor, leading: Tensor) -> Any:
    sizes = as_dims(shape) if shape.dims else None
    known = sizes and tuple(None if size is None or size < 0 else size for size in sizes)
    dtype = node.attr("element_dtype")
    return lists.TensorListConcat(items, element_dtype=dtype, element_shape=known, name=name)


@converts("TensorListReserve")
def _reserve(node: Node, name: str, element_shape: Tensor, size: Tensor) -> Tensor:
    dtype, grows = node.attr("element_dtype"), node.attr("_dynamic_size")
    return lists.TensorListReserve(
        element_shape, size, element_dtype=dtype, dynamic_size=grows, name=name
    )


@converts("TensorListResize")
def _resize(node: Node, name: str, items: Tensor, size: Tensor) -> Tensor:
    if not node.attr("_dynamic_size"):
        return ListResize(items, size, name=name)
    return basics.Identity(items, name=name)  # an export adds it where our list grows by itself
