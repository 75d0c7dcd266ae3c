"""Has a GPU's products and convolutions take and give float16, with casts around them.

All else is computed in float32, which is free: XLA fuses each cast into the loop beside it, so only
what is stored counts. Hence two refinements. A weight is cast before a loop, and not on each pass.
An activation that a product takes is stored as float16 alone, if its other users can bear that.
"""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Collection
from typing import Any

import numpy as np

from headrace.base import dtypes
from headrace.graph import Op, Operation, Tensor, registry
from headrace.ops.control.history import HistoryAt
from headrace.ops.math.casts import Cast
from headrace.runtime.planning.ir import (
    Block,
    Call,
    Constants,
    If,
    Node,
    Value,
    While,
    gives_variable,
    walk,
)
from headrace.runtime.planning.precision_policy import Policy, takes

#: A value in another type, and the node of its block that must run before it is used.
_Converted = tuple[Tensor, Node | None]


def use_float16(block: Block, constants: Constants, policy: Policy) -> None:
    """In the block, and in those inside it. The nodes have been placed."""
    conds = (node for node in walk(block.nodes) if isinstance(node, If))
    exported = {value for node in conds for exports in node.exports for value in exports}
    _Rewriter(block, constants, policy, exported).rewrite()


class _Rewriter:
    def __init__(
        self,
        block: Block,
        constants: Constants,
        policy: Policy,
        exported: Collection[Value],
        loop: tuple[_Rewriter, While] | None = None,
    ) -> None:
        """`loop` is the one whose test or body this is, with the rewriter of its own block."""
        self._block, self._constants, self._policy = block, constants, policy
        self._exported, self._loop = exported, loop
        self._makers = {value: node for node in block.nodes for value in node.outputs}
        self._products = set(filter(self._is_product, block.nodes))
        self._narrow: dict[Any, _Converted] = {}
        self._wide: dict[Value, _Converted] = {}
        #: For a loop's history of a value that was cast before that loop, the float16 form.
        self._steady: dict[Any, _Converted] = {}
        self._nodes: list[Node] = []

    def rewrite(self) -> None:
        activations = self._activations() if self._policy.narrows_activations else set()
        for node in self._block.nodes:
            for inner in node.blocks:
                loop = (self, node) if isinstance(node, While) else None
                _Rewriter(inner, self._constants, self._policy, self._exported, loop).rewrite()
            if isinstance(node, Call) and node in self._products:
                self._compute_in_float16(node)
                continue
            if isinstance(node, Call) and activations.intersection(node.inputs):
                rounded = {v: self._rounded(v, node) for v in node.inputs if v in activations}
                _take(node, rounded)
            self._nodes.append(node)
        self._block.nodes = self._nodes
        if self._loop and self._block is self._loop[1].body:
            self._note_steady_histories(*self._loop)

    def _note_steady_histories(self, outer: _Rewriter, loop: While) -> None:
        saved = loop.body.results[len(loop.current) :]
        for history, value in zip(loop.histories, saved, strict=True):
            narrow, _ = self._narrow.get((value, loop.device), (None, None))
            if narrow is not None and narrow in loop.inputs:
                outer._steady[history, loop.device] = narrow, loop

    def _is_product(self, node: Node) -> bool:
        if not (isinstance(node, Call) and node.is_pure and node.device in self._policy.devices):
            return False
        definition = node.op.definition
        return (
            node.op.attrs.get("T") is dtypes.float32
            and self._policy.computes_in_float16(definition)
            and [arg.type_attr for arg in definition.schema.outputs] == ["T"]
            and takes(definition, dtypes.float16)
            and len(node.outputs) == 1
        )

    def _compute_in_float16(self, node: Call) -> None:
        """The node itself becomes the cast back, so what waits for it or uses it is as before."""
        op, definition = node.op, node.op.definition
        arrays = [arg.name for arg in definition.schema.inputs if arg.type_attr == "T"]
        product = dataclasses.replace(node, after=dict(node.after))
        tensors, operands = list(op.inputs), list[Any](node.operands)
        for position in registry.positions(op, arrays):
            narrow, maker = self._narrowed(operands[position], op.inputs[position], node)
            tensors[position] = operands[position] = narrow
            product.after.update({maker: None} if maker else {})
        attrs = op.attrs | {"T": dtypes.float16}
        product.op = _beside(op, definition, op.name, tensors, attrs, node.outputs[0].dims)
        product.inputs, product.operands = operands, [*operands]
        product.outputs = [*product.op.outputs]
        node.op = _cast(op, product.op.outputs[0], dtypes.float32)
        node.inputs, node.operands = [*product.outputs], [*product.outputs]
        node.after = {product: None}
        self._nodes += [product, node]

    def _narrowed(self, value: Value, tensor: Tensor, user: Call) -> _Converted:
        """`value` as float16. It is cast once for each device, as far out of loops as can be."""
        key, maker = (value, user.device), self._makers.get(value)
        if key not in self._narrow:
            self._narrow[key] = self._narrowed_from(maker, value, tensor, user)
        return self._narrow[key]

    def _narrowed_from(
        self, maker: Node | None, value: Value, tensor: Tensor, user: Call
    ) -> _Converted:
        op = _cast(user.op, tensor, dtypes.float16)
        narrow = op.outputs[0]
        constant = self._constants.get(value)
        if constant is not None and (any(constant.strides) or constant.size == 1):
            with np.errstate(over="ignore"):
                self._constants[narrow] = constant.astype(np.float16)
            return narrow, None
        if self._loop and self._loop[1].device == user.device:
            outer, loop = self._loop
            if value in loop.inputs:
                return self._passed_in(outer._narrowed(value, tensor, user))
            is_recalled = maker and maker.op.definition is HistoryAt
            if maker and is_recalled and (key := (maker.inputs[0], user.device)) in outer._steady:
                return self._passed_in(outer._steady[key])
            if maker and gives_variable(maker) and maker.cells.keys().isdisjoint(loop.written):
                return self._passed_in(outer._read_before(loop, maker, tensor, user))
        return narrow, self._add(user, op, value, maker)

    def _read_before(self, loop: While, read: Node, tensor: Tensor, user: Call) -> _Converted:
        """A variable that the loop does not write, read once and cast."""
        key = loop, *read.cells
        if key not in self._narrow:
            value = Tensor(tensor.op, tensor.value_index, dtypes.float32)
            value.dims = tensor.dims
            read = dataclasses.replace(read, outputs=[value], after=dict(loop.after))
            self._nodes.append(read)
            self._narrow[key] = self._narrowed_from(read, value, tensor, user)
        return self._narrow[key]

    def _passed_in(self, outside: _Converted) -> _Converted:
        assert self._loop
        (_, loop), (narrow, maker) = self._loop, outside
        if narrow not in loop.inputs and narrow not in self._constants:
            loop.inputs.append(narrow)
        loop.after.update({maker: None} if maker else {})
        return narrow, None

    def _rounded(self, value: Value, user: Call) -> _Converted:
        """`value` as float32, made from its float16 form."""
        if value not in self._wide:
            narrow, maker = self._narrowed(value, user.op.inputs[user.operands.index(value)], user)
            op = _cast(user.op, narrow, dtypes.float32)
            self._wide[value] = op.outputs[0], self._add(user, op, narrow, maker)
        return self._wide[value]

    def _add(self, like: Call, op: Operation, value: Value, maker: Node | None) -> Node:
        after = {maker: None} if maker else {}
        cast = dataclasses.replace(
            like, op=op, inputs=[value], operands=[value], outputs=[*op.outputs], after=after
        )
        self._nodes.append(cast)
        return cast

    def _activations(self) -> set[Value]:
        """The values between products that a product takes, and that nothing needs as float32.

        Such a value is not a maximum or the like, which a gradient may compare with its source.
        """
        users: dict[Value, list[Node]] = collections.defaultdict(list)
        follows, leads = set(self._products), set(self._products)
        for node in self._block.nodes:
            for value in node.inputs:
                users[value].append(node)
                if self._makers.get(value) in follows:
                    follows.add(node)
        for node in reversed(self._block.nodes):
            if node in leads:
                leads.update(self._makers[v] for v in node.inputs if v in self._makers)
        results = set(self._block.results)
        return {
            value
            for value, maker in self._makers.items()
            if value.dtype is dtypes.float32
            and maker in follows
            and isinstance(maker, Call)
            and registry.holds(maker.op.definition.elementwise, maker.op)
            and not (value in results or value in self._exported)
            and not self._products.isdisjoint(users[value])
            and all(self._bears_float16(user, maker, user in leads) for user in users[value])
        }

    def _bears_float16(self, user: Node, maker: Node, leads_to_product: bool) -> bool:
        if not (isinstance(user, Call) and user.is_pure and user.device == maker.device):
            return False
        definition = user.op.definition
        is_delicate = definition.is_costly or definition.name in self._policy.spared
        return bool(definition.shape_only) or (leads_to_product and not is_delicate)


def _take(node: Call, replacements: dict[Value, _Converted]) -> None:
    def replaced(values: list[Any]) -> list[Any]:
        return [replacements[value][0] if value in replacements else value for value in values]

    node.inputs, node.operands = replaced(node.inputs), replaced(node.operands)
    node.after.update((maker, None) for _, maker in replacements.values() if maker)


def _cast(like: Operation, tensor: Tensor, dtype: dtypes.DType) -> Operation:
    marks = {name: value for name, value in like.attrs.items() if name.startswith("_")}
    attrs = marks | {"SrcT": tensor.dtype.base_dtype, "DstT": dtype, "Truncate": False}
    return _beside(like, Cast, f"{like.name}/to_{dtype.name}", [tensor], attrs, tensor.dims)


def _beside(
    like: Operation, definition: Op, name: str, inputs: list[Tensor], attrs: Any, dims: Any
) -> Operation:
    """An op that only the plan holds."""
    op = Operation(like.graph, definition, name, inputs, attrs)
    op.device, op.frames, op.outputs[0].dims = like.device, like.frames, dims
    return op
