"""Hashes of whole arrays, which are uint64."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from headrace import native
from headrace.native import hashes, texts


@native.python_kernel
def _hash(strings: Any, buckets: Any, key: Any, hashed: Any, *, function: Any) -> None:
    for index in range(len(hashed)):
        secret = (key[0], key[1]) if function is hashes.sip else ()
        whole = function(*texts.read(strings, index), *secret)
        hashed[index] = whole % buckets if buckets else whole


def of_strings(
    strings: np.ndarray, function: Any, buckets: int = 0, key: Sequence[int] = ()
) -> np.ndarray:
    """`function` is of `native.hashes`. With `buckets` the results are remainders, and int64."""
    hashed = np.empty(strings.shape, np.int64 if buckets else np.uint64)
    secret = np.array([word % 2**64 for word in key], np.uint64)
    _hash(strings.ravel(), buckets, secret, hashed.view(np.uint64), function=function)
    return hashed


@native.kernel
def _fingerprint_rows(start: Any, stop: Any, data: Any, width: Any, hashed: Any) -> None:
    for row in range(start, stop):
        hashed[row] = hashes.farm(data[row * width :], width)


def of_rows(rows: np.ndarray) -> np.ndarray:
    """The fingerprint of the bytes of each slice along the first axis."""
    data, hashed = rows.ravel().view(np.uint8), np.empty(len(rows), np.uint64)
    width = data.size // max(len(rows), 1)
    native.spread(_fingerprint_rows, len(rows), data.size, data, width, hashed)
    return hashed
