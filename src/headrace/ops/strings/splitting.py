"""Splitting strings into tokens."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from headrace import native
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
from headrace.native import texts
from headrace.ops import array
from headrace.ops.batching import columns
from headrace.ops.common import either
from headrace.ops.sparse import parts, sparse_reshape

_TOKENS = "indices: int64, values: string, shape: int64"
_SAMPLE = 64  # strings, whose tokens say how much room to make for all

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


# Each of these gives where the first token from `at` on starts and ends, and where to look for
# the next. It starts past the string's end if there is none. The last takes what is left.


@native.routine
def _next_byte(data: Any, size: Any, at: Any, marks: Any, is_last: Any) -> Any:
    return at + (at == size), at + 1, at + 1


@native.routine
def _next_field(data: Any, size: Any, at: Any, marks: Any, is_last: Any) -> Any:
    """`marks` tells the bytes that are delimiters."""
    end = at
    while end < size and not marks[data[end]]:
        end += 1
    return at + (size == 0), end, end + 1


@native.routine
def _next_word(data: Any, size: Any, at: Any, marks: Any, is_last: Any) -> Any:
    while at < size and marks[data[at]]:
        at += 1
    if is_last:
        return at, size, size + 1
    _, end, following = _next_field(data, size, at, marks, is_last)
    return at + (at == size), end, following


@native.routine
def _next_part(data: Any, size: Any, at: Any, marks: Any, is_last: Any) -> Any:
    """`marks` is the separator."""
    if not is_last:
        for end in range(at, size - len(marks) + 1):
            if data[end] == marks[0] and texts.same(data[end:], marks, len(marks)):
                return at, end, end + len(marks)
    return at, size, size + 1


@native.python_kernel
def _cut(
    strings: Any, marks: Any, limit: Any, shape: Any, indices: Any, tokens: Any, *, find: Any
) -> Any:
    """It gives how many tokens there are, and stores them if there is room."""
    total = 0
    for row in range(len(strings)):
        data, size = texts.read(strings, row)
        at = count = 0
        while at <= size:
            first, end, at = find(data, size, at, marks, count == limit)
            if first > size:
                break
            if total < len(tokens):
                indices[2 * total], indices[2 * total + 1] = row, count
                texts.write(tokens, total, data[first:], end - first)
            total, count = total + 1, count + 1
        shape[1] = max(shape[1], count)
    return total


def _tokenized(x: Array, find: Any, marks: Array, limit: int = -1) -> tuple[Array, Array, Array]:
    strings, shape = x.ravel(), np.array([len(x), 0])
    step = len(x) // _SAMPLE + 1
    count = _cut(strings[::step].ravel(), marks, limit, shape, shape[:0], strings[:0], find=find)
    room = count if step == 1 else int(count * step * 1.2)
    while True:  # a second time if the sample misled
        indices, tokens = np.empty((room, 2), np.int64), np.empty(room, object)
        if (count := _cut(strings, marks, limit, shape, indices, tokens, find=find)) <= room:
            return indices[:count], tokens[:count], shape
        room = count


@functools.lru_cache(64)
def _marked(delimiters: bytes) -> Array:
    return np.array([byte in delimiters for byte in range(256)], np.uint8)


@StringSplit.numpy
def _split_at_any(xp: Namespace, x: Array, delimiter: Array, *, skip_empty: bool) -> Any:
    delimiters = delimiter.item()
    find = _next_byte if not delimiters else _next_word if skip_empty else _next_field
    return _tokenized(x, find, _marked(delimiters))


@StringSplitV2.numpy
def _split_at_whole(xp: Namespace, x: Array, sep: Array, *, maxsplit: int) -> Any:
    if separator := sep.item():
        return _tokenized(x, _next_part, np.frombuffer(separator, np.uint8), maxsplit or -1)
    return _tokenized(x, _next_word, _marked(b" \t\n\v\f\r"), maxsplit or -1)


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
