"""Splitting strings into tokens."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from headrace.base import dtypes
from headrace.graph import (
    Array,
    Dims,
    Fact,
    Namespace,
    Op,
    SparseTensor,
    convert_to_tensor,
    dims,
    name_scope,
)
from headrace.graph.batching import Site
from headrace.ops import array
from headrace.ops.batching import columns
from headrace.ops.common import either
from headrace.ops.sparse import parts, sparse_reshape
from headrace.ops.strings.elements import collect

_TOKENS = "indices: int64, values: string, shape: int64"

StringSplit = Op(
    f"StringSplit(input: string, delimiter: string, *, skip_empty: bool = True) -> {_TOKENS}",
    shared=["delimiter"],
).no_gradient()
StringSplitV2 = Op(
    f"StringSplitV2(input: string, sep: string, *, maxsplit: int = -1) -> {_TOKENS}", shared=["sep"]
).no_gradient()


@StringSplit.shape
@StringSplitV2.shape
def _tokens_shape(x: Fact, separator: Fact) -> list[Dims]:
    if x.dims == ():
        raise ValueError("Shape must be rank 1 but is rank 0 (for one string, pass [string])")
    dims.with_rank(x.dims, 1)
    dims.with_rank(separator.dims, 0)
    return parts.result_dims(2)


def _tokenized(split: Callable[[bytes], list[bytes]], x: Array) -> tuple[Array, Array, Array]:
    rows = list(map(split, x.tolist()))
    indices, shape = parts.ragged_indices(list(map(len, rows)))
    return indices, collect(itertools.chain.from_iterable(rows), (len(indices),)), shape


def _each_byte(text: bytes) -> list[bytes]:
    return [text[start : start + 1] for start in range(len(text))]


@StringSplit.numpy
def _split_at_any(xp: Namespace, x: Array, delimiter: Array, *, skip_empty: bool) -> Any:
    delimiters = delimiter.item()
    first = delimiters[:1]
    to_first = bytes.maketrans(delimiters, first * len(delimiters))

    def split(text: bytes) -> list[bytes]:
        tokens = text.translate(to_first).split(first) if text else []
        return list(filter(None, tokens)) if skip_empty else tokens

    return _tokenized(split if delimiters else _each_byte, x)


@StringSplitV2.numpy
def _split_at_whole(xp: Namespace, x: Array, sep: Array, *, maxsplit: int) -> Any:
    separator, limit = sep.item(), maxsplit or -1

    def at_white_space(text: bytes) -> list[bytes]:
        tokens = text.split(None, limit)
        ends_on_last_cut = len(tokens) == limit and text[-1:].isspace()
        return [*tokens, b""] if ends_on_last_cut else tokens

    return _tokenized(
        (lambda text: text.split(separator, limit)) if separator else at_white_space, x
    )


@StringSplit.batched
@StringSplitV2.batched
def _batched_split(site: Site, strings: Array, delimiter: Array) -> Any:
    indices, tokens, _ = site.kernel(strings.ravel(), delimiter)
    size, width = strings.shape
    counts = np.bincount(indices[:, 0], minlength=strings.size).reshape(size, width)
    lengths = counts.sum(1)
    return (
        columns.split(np.column_stack([indices[:, 0] % max(width, 1), indices[:, 1]]), lengths),
        columns.split(tokens, lengths),
        np.column_stack([np.full(size, width), counts.max(1, initial=0)]),
    )


def _check_result_type(result_type: str) -> None:
    if result_type == "RaggedTensor":
        raise NotImplementedError(
            "result_type='RaggedTensor' is not supported: Headrace has no ragged tensors. "
            "Leave it out to get a SparseTensor."
        )
    if result_type != "SparseTensor":
        raise ValueError("result_type must be 'RaggedTensor' or 'SparseTensor'.")


def string_split(
    source: Any,
    sep: Any = None,
    skip_empty: bool = True,
    delimiter: Any = None,
    result_type: str = "SparseTensor",
    name: str | None = None,
) -> SparseTensor:
    """A vector's strings, cut at every byte that is in `sep` (a space), or into bytes if empty."""
    _check_result_type(result_type)
    sep = either("sep", sep, "delimiter", delimiter)
    with name_scope(name, "StringSplit", [source]):
        return SparseTensor(
            *StringSplit(source, " " if sep is None else sep, skip_empty=skip_empty)
        )


def split(
    input: Any = None,
    sep: Any = None,
    maxsplit: int = -1,
    result_type: str = "SparseTensor",
    source: Any = None,
    name: str | None = None,
) -> SparseTensor:
    """The tokens that `bytes.split` gives, along a new last axis."""
    _check_result_type(result_type)
    input = either("input", input, "source", source)
    with name_scope(name, "StringSplit", [input]):
        x = convert_to_tensor(input, dtypes.string, name="input")
        flat = x if x.shape.ndims in (1, None) else array.reshape(x, [-1])
        tokens = SparseTensor(*StringSplitV2(flat, "" if sep is None else sep, maxsplit=maxsplit))
        if (x.shape.ndims or 0) <= 1:
            return tokens
        outer = array.shape(x, out_type=dtypes.int64)
        return sparse_reshape(tokens, array.concat([outer, tokens.dense_shape[1:]], 0))
