"""Runs the space-to-batch form of a dilated convolution, and of its gradients, as one op each.

TensorFlow writes one as `BatchToSpaceND(convolve(SpaceToBatchND(x, paddings)), crops)`. That is the
dilated convolution of `x`, padded by the paddings less the crops. Both may follow from shapes.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from headrace.base import dtypes
from headrace.graph import Array, Dims, Fact, Namespace, Op, Operation, registry
from headrace.graph.evaluation import Known
from headrace.graph.merging import Input, Merged
from headrace.ops.array.blocks import BatchToSpaceND, SpaceToBatchND
from headrace.ops.nn.conv_ops import CONV_2D, CONV_3D, DEPTHWISE

_FAMILIES = CONV_2D, CONV_3D, DEPTHWISE


def _spaced_op(name: str, inputs: str) -> Op:
    """Its inputs are those of the plain op, after the paddings and the crops."""
    inputs = f"paddings: Tpaddings, crops: Tcrops, {inputs}"
    attrs = "plain: str, block: list[int], data_format: str"
    static = ["paddings", "crops", "sizes"]
    return Op(f"{name}({inputs}, *, {attrs}) -> output: T", static=static, is_own=True)


_Forward = _spaced_op("SpacedConv", "input: T, filter: T")
_ToInput = _spaced_op("SpacedConvBackpropInput", "sizes: Tsizes, filter: T, grad: T")
_ToFilter = _spaced_op("SpacedConvBackpropFilter", "input: T, sizes: int32, grad: T")


class _Chain:
    """The ops that one of those stands for. An input is a fact or an array, as the rule needs."""

    def __init__(self, plain: str, block: list[int], data_format: str) -> None:
        self.plain, self._block, rank = registry.lookup(plain), np.array(block), len(data_format)
        self._channels = data_format.index("C")
        self._rates = [1, *block, *[1] * rank][:rank]
        ones = dict.fromkeys(["strides", "dilations"], [1] * rank)
        self.undilated: dict[str, Any] = {**ones, "padding": "VALID", "data_format": data_format}

    def moved_dims(self, move: Op, x: Fact, borders: Fact) -> Known:
        block = Known(self._block.shape, dtypes.int64, self._block)
        return Known(_asked(move.shape_rule, x, block, borders), x.dtype)

    def plain_dims(self, *inputs: Fact) -> Known:
        return Known(_asked(self.plain.shape_rule, *inputs, **self.undilated), inputs[-1].dtype)

    def moved(self, move: Op, xp: Namespace, x: Array, borders: Array) -> Array:
        return _run(move, xp, x, self._block, borders)

    def dilated(self, paddings: Array, crops: Array) -> dict[str, Any] | None:
        """The plain op's attributes. None if more is cropped than padded, or channels are."""
        rest = [[0, 0]] * (len(self._rates) - 1 - len(self._block))
        added, removed = ([[0, 0], *each.tolist(), *rest] for each in (paddings, crops))
        widths = [
            a - b for x, y in zip(added, removed, strict=True) for a, b in zip(x, y, strict=True)
        ]
        if min(widths) < 0 or any(added[self._channels]):
            return None
        changed = {"dilations": self._rates, "padding": "EXPLICIT", "explicit_paddings": widths}
        return self.undilated | changed


def _asked(rule: Any, *inputs: Any, **attrs: Any) -> Any:
    return rule(inputs, attrs)


def _run(op: Op, xp: Namespace, *inputs: Array, **attrs: Any) -> Array:
    return _asked(op.xla_kernel if xp.traced else op.numpy_kernel, xp, *inputs, **attrs)


def _with_chain(rule: Any) -> Any:
    def adapted(*inputs: Any, plain: str, block: list[int], data_format: str) -> Any:
        return rule(_Chain(plain, block, data_format), *inputs)

    return adapted


@_Forward.shape
@_with_chain
def _forward_shape(chain: _Chain, paddings: Fact, crops: Fact, x: Fact, filters: Fact) -> Dims:
    batched = chain.plain_dims(chain.moved_dims(SpaceToBatchND, x, paddings), filters)
    return chain.moved_dims(BatchToSpaceND, batched, crops).dims


@_ToInput.shape
@_with_chain
def _input_shape(
    chain: _Chain, paddings: Fact, crops: Fact, sizes: Fact, filters: Fact, grad: Fact
) -> Dims:
    batched = chain.plain_dims(sizes, filters, chain.moved_dims(SpaceToBatchND, grad, crops))
    return chain.moved_dims(BatchToSpaceND, batched, paddings).dims


@_ToFilter.shape
@_with_chain
def _filter_shape(
    chain: _Chain, paddings: Fact, crops: Fact, x: Fact, sizes: Fact, grad: Fact
) -> Dims:
    x = chain.moved_dims(SpaceToBatchND, x, paddings)
    return chain.plain_dims(x, sizes, chain.moved_dims(SpaceToBatchND, grad, crops)).dims


@_Forward.kernel
@_with_chain
def _forward(
    chain: _Chain, xp: Namespace, paddings: Array, crops: Array, x: Array, filters: Array
) -> Array:
    if attrs := chain.dilated(paddings, crops):
        return _run(chain.plain, xp, x, filters, **attrs)
    x = chain.moved(SpaceToBatchND, xp, x, paddings)
    return chain.moved(
        BatchToSpaceND, xp, _run(chain.plain, xp, x, filters, **chain.undilated), crops
    )


@_ToInput.kernel
@_with_chain
def _to_input(
    chain: _Chain,
    xp: Namespace,
    paddings: Array,
    crops: Array,
    sizes: Array,
    filters: Array,
    grad: Array,
) -> Array:
    if attrs := chain.dilated(paddings, crops):
        batched = Known(tuple(sizes.tolist()), dtypes.int64)
        shape = chain.moved_dims(
            BatchToSpaceND, batched, Known(paddings.shape, dtypes.int64, paddings)
        )
        return _run(chain.plain, xp, xp.known(shape.dims, np.int64), filters, grad, **attrs)
    grad = chain.moved(SpaceToBatchND, xp, grad, crops)
    batched = _run(chain.plain, xp, sizes, filters, grad, **chain.undilated)
    return chain.moved(BatchToSpaceND, xp, batched, paddings)


@_ToFilter.kernel
@_with_chain
def _to_filter(
    chain: _Chain, xp: Namespace, paddings: Array, crops: Array, x: Array, sizes: Array, grad: Array
) -> Array:
    if attrs := chain.dilated(paddings, crops):
        return _run(chain.plain, xp, x, sizes, grad, **attrs)
    x, grad = (
        chain.moved(SpaceToBatchND, xp, x, paddings),
        chain.moved(SpaceToBatchND, xp, grad, crops),
    )
    return _run(chain.plain, xp, x, sizes, grad, **chain.undilated)


@_with_chain
def _cost(chain: _Chain, paddings: Array, crops: Array, *inputs: Array) -> float:
    return _asked(chain.plain.cost_rule, *inputs, **chain.undilated)


for _op in (_Forward, _ToInput, _ToFilter):
    _op.cost(_cost)


def _merged(
    definition: Op, plain: Operation, blocks: Sequence[Input], *inputs: Input
) -> Merged | None:
    """None unless `plain` visits every place, and the blocks are one constant over its space."""
    attrs, (block, other) = plain.attrs, (each.constant for each in blocks)
    if attrs["padding"] != "VALID" or {*attrs["strides"], *attrs["dilations"]} != {1}:
        return None
    if block is None or block.ndim != 1 or not np.array_equal(block, other):
        return None
    rates = dict(zip(attrs["data_format"][1:], block.tolist(), strict=False))
    if len(rates) != len(block) or rates.get("C", 1) != 1:
        return None
    return Merged(definition, inputs, plain, {"plain": plain.type, "block": block.tolist()})


def _is_batched(x: Input) -> bool:
    return x.maker is not None and x.maker.definition is SpaceToBatchND


@BatchToSpaceND.merged
def _merged_to_space(op: Operation, batched: Input, block: Input, borders: Input) -> Merged | None:
    if (plain := batched.maker) is None or batched.is_shared:
        return None
    inputs = batched.sources()
    if plain.definition in [f.forward for f in _FAMILIES] and _is_batched(inputs[0]):
        x, other, paddings = inputs[0].sources()
        return _merged(_Forward, plain, (block, other), paddings, borders, x, inputs[1])
    if plain.definition in [f.to_input for f in _FAMILIES] and _is_batched(inputs[2]):
        grad, other, crops = inputs[2].sources()
        return _merged(_ToInput, plain, (block, other), borders, crops, *inputs[:2], grad)
    return None


def _merged_to_filter(
    op: Operation, batched: Input, sizes: Input, backprop: Input
) -> Merged | None:
    if not (_is_batched(batched) and _is_batched(backprop)):
        return None
    (x, block, paddings), (grad, other, crops) = batched.sources(), backprop.sources()
    return _merged(_ToFilter, op, (block, other), paddings, crops, x, sizes, grad)


for _family in _FAMILIES:
    _family.to_filter.merged(_merged_to_filter)
