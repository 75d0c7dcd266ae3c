"""Batching rules for parsing, strings and lookups."""

from __future__ import annotations

from typing import Any

import numpy as np

from headrace.graph import Array
from headrace.ops.batching import columns
from headrace.ops.batching.math_rules import along_axes, elementwise
from headrace.ops.batching.rules import Site, rule, unchanged
from headrace.ops.io.examples import parse_many

_ON_EACH_STRING = """
    AsString DecodeBase64 DecodeCompressed EncodeBase64 StaticRegexFullMatch StaticRegexReplace
    StringLength StringLower StringStrip StringToHashBucket StringToHashBucketFast
    StringToHashBucketStrong StringToNumber StringUpper
"""
rule(_ON_EACH_STRING, broadcasts=True)(elementwise)
rule("RegexFullMatch RegexReplace", shared="pattern rewrite", broadcasts=True)(unchanged)
rule("LookupTableFindV2", shared="table_handle default_value", broadcasts=True)(unchanged)
rule("DecodeCSV DecodePaddedRaw", shared="record_defaults fixed_length")(unchanged)
rule("ReduceJoin", shared="reduction_indices")(along_axes)


@rule("Substr", shared="pos len", broadcasts=True)
def _substring(site: Site, strings: Array, position: Array, length: Array) -> Any:
    return NotImplemented if position.ndim else site.kernel(strings, position, length)


@rule("StringJoin")
def _join(site: Site, inputs: list[Array]) -> Any:
    rank = max(x.ndim for x in inputs)
    aligned = [x.reshape(x.shape + (1,) * (rank - x.ndim)) for x in inputs]
    return site.kernel(list(np.broadcast_arrays(*aligned)))


@rule("DecodeRaw")
def _decode_raw(site: Site, strings: Array) -> Any:
    return site.kernel(strings) if len(set(map(len, strings.flat))) == 1 else NotImplemented


@rule("ParseSingleExample", shared="dense_defaults")
def _parse(site: Site, serialized: Array, defaults: list[Array]) -> Any:
    if any(None in shape for shape in site.op.attrs["dense_shapes"]):
        return NotImplemented  # a batch would be padded
    dense, sparse = parse_many(site.op, serialized, defaults)
    lengths = [np.bincount(value.indices[:, 0], minlength=site.size) for value in sparse]
    pairs = list(zip(sparse, lengths, strict=True))
    return (
        [columns.split(value.indices[:, 1:], counts) for value, counts in pairs],
        [columns.split(value.values, counts) for value, counts in pairs],
        [counts[:, np.newaxis] for counts in lengths],
        dense,
    )


@rule("StringSplit StringSplitV2", shared="delimiter sep")
def _split(site: Site, strings: Array, delimiter: Array) -> Any:
    indices, tokens, _ = site.kernel(strings.ravel(), delimiter)
    size, width = strings.shape
    counts = np.bincount(indices[:, 0], minlength=strings.size).reshape(size, width)
    lengths = counts.sum(1)
    return (
        columns.split(np.column_stack([indices[:, 0] % max(width, 1), indices[:, 1]]), lengths),
        columns.split(tokens, lengths),
        np.column_stack([np.full(size, width), counts.max(1, initial=0)]),
    )
