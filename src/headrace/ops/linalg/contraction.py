"""`einsum`, as transposes, reshapes and matrix products."""

from __future__ import annotations

import functools
import operator
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from headrace.graph import Tensor, convert_to_tensor, dims, name_scope
from headrace.ops import array, math
from headrace.ops.basics import identity
from headrace.ops.linalg.diagonals import matrix_diag_part

_TERM = r"[a-zA-Z]*(?:\.\.\.)?[a-zA-Z]*"
_EQUATION = re.compile(rf"({_TERM}(?:,{_TERM})*)(?:->({_TERM}))?")


class _Operand(NamedTuple):
    tensor: Tensor
    labels: str  # one character for each axis

    def arranged(self, labels: str) -> Tensor:
        if labels == self.labels:
            return self.tensor
        return array.transpose(self.tensor, [self.labels.index(label) for label in labels])

    def sizes(self, labels: str) -> list[Any]:
        return [array.size_along(self.tensor, self.labels.index(label)) for label in labels]


def einsum(equation: str, *inputs: Any, **kwargs: Any) -> Tensor:
    """A sum of products in Einstein's notation, such as "bij,bjk->bik", taken left to right.

    The only keyword is `name`.
    """
    name = kwargs.pop("name", None)
    if kwargs:
        raise TypeError(f"invalid keyword arguments for this function: {', '.join(sorted(kwargs))}")
    with name_scope(name, "einsum", inputs):
        operands, output = _parse(equation, [convert_to_tensor(x) for x in inputs])
        result = None
        for index, operand in enumerate(operands):
            later = output + "".join(other.labels for other in operands[index + 1 :])
            operand = _reduced(operand, later + (result.labels if result else ""))
            result = operand if result is None else _product(result, operand, later)
        assert result is not None
        return result.arranged(output)


def _parse(equation: str, tensors: Sequence[Tensor]) -> tuple[list[_Operand], str]:
    match = _EQUATION.fullmatch(equation.replace(" ", ""))
    if not match:
        raise ValueError(f"Indices have incorrect format: {equation}")
    terms, output = match[1].split(","), match[2]
    if len(terms) != len(tensors):
        raise ValueError(
            f'Got {len(tensors)} arguments for equation "{equation}", expecting {len(terms)}'
        )
    operands = [_labelled(*pair, equation) for pair in zip(tensors, terms, strict=True)]
    every = "".join(operand.labels for operand in operands)
    unnamed = "".join(sorted({label for label in every if not label.isascii()}, reverse=True))
    if output is None:
        output = "..." + "".join(sorted(x for x in every if x.isascii() and every.count(x) == 1))
    output = output.replace("...", unnamed)
    if unknown := sorted(set(output) - set(every)):
        raise ValueError(f"Unknown output axes: {unknown} in {equation}")
    if len(set(output)) != len(output):
        raise ValueError(f"An output axis is repeated in {equation}")
    return operands, output


def _labelled(tensor: Tensor, term: str, equation: str) -> _Operand:
    """The axes under `...` get labels outside ASCII, counted from the right so they broadcast."""
    if "..." in term:
        if tensor.dims is None:
            raise ValueError(f"Unable to infer the rank of {tensor.name} for the ... in {equation}")
        count = len(tensor.dims) - len(term.replace("...", ""))
        term = term.replace("...", "".join(chr(128 + axis) for axis in reversed(range(count))))
    if tensor.dims is None:
        tensor = identity(tensor)
        tensor.set_shape(dims.unknown(len(term)))
    elif len(tensor.dims) != len(term):
        raise ValueError(f"{tensor.name} has shape {tensor.shape}, which does not fit {equation}")
    return _Operand(tensor, term)


def _reduced(operand: _Operand, needed: str) -> _Operand:
    """Takes the diagonal of repeated labels, and sums over those that nothing else has."""
    while repeated := [x for x in operand.labels if operand.labels.count(x) > 1]:
        labels = operand.labels
        pair = [axis for axis, label in enumerate(labels) if label == repeated[0]][:2]
        dims.merge_sizes(*(operand.tensor.shape[axis].value for axis in pair))
        order = [axis for axis in range(len(labels)) if axis not in pair] + pair
        diagonal = matrix_diag_part(array.transpose(operand.tensor, order))
        operand = _Operand(diagonal, "".join(labels[axis] for axis in order[:-1]))
    unused = [axis for axis, label in enumerate(operand.labels) if label not in needed]
    if not unused:
        return operand
    kept = "".join(label for label in operand.labels if label in needed)
    return _Operand(math.reduce_sum(operand.tensor, unused), kept)


def _product(a: _Operand, b: _Operand, needed: str) -> _Operand:
    batch = "".join(x for x in a.labels if x in b.labels and x in needed)
    summed = "".join(x for x in a.labels if x in b.labels and x not in needed)
    rows = "".join(x for x in a.labels if x not in b.labels)
    columns = "".join(x for x in b.labels if x not in a.labels)
    labels = batch + rows + columns
    if not summed:
        return _Operand(math.multiply(_aligned(a, labels), _aligned(b, labels)), labels)
    product = math.matmul(_matrices(a, batch, rows, summed), _matrices(b, batch, summed, columns))
    if len(rows) != 1 or len(columns) != 1:
        leading = [array.size_along(product, axis) for axis in range(len(batch))]
        product = array.reshape(product, leading + a.sizes(rows) + b.sizes(columns))
    return _Operand(product, labels)


def _aligned(operand: _Operand, labels: str) -> Tensor:
    """With an axis for each of `labels`, of size one where it had none."""
    tensor = operand.arranged("".join(label for label in labels if label in operand.labels))
    for axis, label in enumerate(labels):
        if label not in operand.labels:
            tensor = array.expand_dims(tensor, axis)
    return tensor


def _matrices(operand: _Operand, batch: str, rows: str, columns: str) -> Tensor:
    tensor = operand.arranged(batch + rows + columns)
    if len(rows) == len(columns) == 1:
        return tensor
    merged = [functools.reduce(operator.mul, operand.sizes(x) or [1]) for x in (rows, columns)]
    return array.reshape(tensor, operand.sizes(batch) + merged)
