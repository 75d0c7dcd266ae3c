"""Arrays, tables and iterators, as the input of `fit`, `evaluate` and `predict`."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from headrace.base import nest
from headrace.graph import Graph, is_tensor
from headrace.lib.contrib.layers.columns.real import infer_real_valued_columns
from headrace.lib.estimator import engine, inputs
from headrace.lib.estimator.batches import as_column, batch_tensors, tensors_of
from headrace.lib.signatures import like


def extract_pandas_matrix(data: Any) -> Any:
    """The values of a DataFrame or Series. Anything else is given back."""
    return data.to_numpy() if hasattr(data, "to_numpy") else data


def extract_pandas_data(data: Any) -> Any:
    """The numbers of a DataFrame, as floats. Anything else is given back."""
    if not hasattr(data, "columns"):
        return extract_pandas_matrix(data)
    if others := [f"'{c}' type='{t}'" for c, t in data.dtypes.items() if t.kind not in "biuf"]:
        raise ValueError(
            "Data types for extracting pandas data must be int, float, or bool. Found: "
            f"{', '.join(others)}. Use pandas_input_fn and feature columns for strings."
        )
    return data.to_numpy().astype(float)


def extract_pandas_labels(labels: Any) -> Any:
    """The values of a Series, or of a DataFrame of one column."""
    if hasattr(labels, "columns") and len(labels.columns) > 1:
        raise ValueError("Only one column for labels is allowed.")
    return extract_pandas_matrix(labels)


def _each(function: Callable[[Any], Any], part: Any) -> Any:
    return {k: function(v) for k, v in part.items()} if isinstance(part, dict) else function(part)


def _shaped(x: Any, y: Any) -> tuple[Any, Any]:
    """Features have at least two axes; labels lose a second axis of size 1."""

    def feature(values: Any) -> np.ndarray:
        column = as_column(extract_pandas_data(values), "x")
        return column[:, None] if column.ndim == 1 else column

    def label(values: Any) -> np.ndarray:
        column = as_column(extract_pandas_labels(values), "y")
        return column[:, 0] if column.shape[1:2] == (1,) else column

    return _each(feature, x), None if y is None else _each(label, y)


def _flat(parts: tuple[Any, Any]) -> list[np.ndarray]:
    columns = [column for column in nest.flatten(parts) if column is not None]
    if len(set(map(len, columns))) > 1:
        raise ValueError(f"x and y must have as many rows, not {[len(c) for c in columns]}.")
    return columns


def _packed(parts: tuple[Any, Any], tensors: list[Any]) -> Any:
    return nest.pack_sequence_as(parts, tensors + [None] * (parts[1] is None))


def _stream_input_fn(x: Iterator[Any], y: Any, batch_size: int | None) -> Callable[[], Any]:
    """Examples that come one at a time. They are read once."""
    if y is not None and not isinstance(y, Iterator):
        raise ValueError("Both x and y should be iterators for streaming learning to work.")
    examples: Iterator[Any] = zip(x, itertools.repeat(None) if y is None else y, strict=False)
    if (first := next(examples, None)) is None:
        raise ValueError("x is an iterator that has nothing left. It can be read only once.")
    examples = itertools.chain([first], examples)

    def stacked(rows: list[Any]) -> tuple[Any, Any]:
        features, labels = (
            {key: [row[key] for row in part] for key in part[0]}
            if isinstance(part[0], dict)
            else part
            for part in zip(*rows, strict=True)
        )
        return _shaped(features, None if y is None else labels)

    sample = stacked([first])

    def next_batch() -> list[np.ndarray]:
        if not (rows := list(itertools.islice(examples, batch_size or 1))):
            raise StopIteration("End of sequence")
        pairs = zip(_flat(stacked(rows)), _flat(sample), strict=True)
        return [column.astype(like.dtype, copy=False) for column, like in pairs]

    return lambda: _packed(sample, tensors_of(next_batch, _flat(sample), None))


def array_input_fn(
    x: Any, y: Any, batch_size: int | None, shuffle: bool, epochs: int | None
) -> Callable[[], Any]:
    """Batches of `x` and `y`; with no `batch_size`, all their rows at once."""
    if is_tensor(x) or is_tensor(y):
        raise ValueError("Inputs cannot be tensors. Please provide input_fn.")
    if isinstance(x, Iterator):
        return _stream_input_fn(x, y, batch_size)
    parts = _shaped(x, y)
    columns = _flat(parts)
    size = max(1, len(columns[0])) if batch_size is None or batch_size == -1 else batch_size
    shuffle = shuffle and size < len(columns[0])
    return lambda: _packed(parts, batch_tensors(columns, size, epochs, shuffle, span_epochs=False))


def infer_real_valued_columns_from_input_fn(input_fn: Callable[[], Any]) -> list[Any]:
    """A `real_valued_column` for each feature that the function gives."""
    with Graph().as_default():
        return infer_real_valued_columns(engine.read_input(input_fn())[0])


def infer_real_valued_columns_from_input(x: Any) -> list[Any]:
    """A `real_valued_column` for the array `x`, or for each in a dict."""
    return infer_real_valued_columns_from_input_fn(array_input_fn(x, None, None, False, 1))


@like(inputs.numpy_input_fn, shuffle=True)
def numpy_input_fn(**given: Any) -> Callable[[], Any]:
    """`tf.estimator.inputs.numpy_input_fn`, which here shuffles by default."""
    return inputs.numpy_input_fn(**given)


@like(inputs.pandas_input_fn, shuffle=True)
def pandas_input_fn(**given: Any) -> Callable[[], Any]:
    """`tf.estimator.inputs.pandas_input_fn`, which here shuffles by default."""
    return inputs.pandas_input_fn(**given)
