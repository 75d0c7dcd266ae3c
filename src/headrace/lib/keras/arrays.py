"""Preparing data, in NumPy."""

from __future__ import annotations

from typing import Any

import numpy as np

from headrace.lib.keras.arguments import choice


def to_categorical(y: Any, num_classes: int | None = None, dtype: Any = "float32") -> np.ndarray:
    """One-hot vectors for class numbers. A column of them counts as a vector."""
    classes = np.asarray(y).astype(int)
    if classes.ndim > 1 and classes.shape[-1] == 1:
        classes = classes[..., 0]
    vectors = np.zeros((*classes.shape, num_classes or classes.max() + 1), dtype)
    np.put_along_axis(vectors, classes[..., None], 1, -1)
    return vectors


def normalize(x: Any, axis: int = -1, order: Any = 2) -> np.ndarray:
    """Scales vectors to unit norm. Those that are zero stay so."""
    norms = np.linalg.norm(x, order, axis, keepdims=True)
    return x / np.where(norms == 0, 1, norms)


def pad_sequences(
    sequences: Any,
    maxlen: int | None = None,
    dtype: Any = "int32",
    padding: str = "pre",
    truncating: str = "pre",
    value: Any = 0.0,
) -> np.ndarray:
    """One array from sequences of several lengths, each padded or cut at its start or its end."""
    pads_start = choice(padding, "padding", "pre", "post") == "pre"
    cuts_start = choice(truncating, "truncating", "pre", "post") == "pre"
    if not hasattr(sequences, "__len__") or not all(hasattr(x, "__len__") for x in sequences):
        raise ValueError("`sequences` must be a list of iterables: wrap a lone one in a list.")
    width = max(map(len, sequences), default=0) if maxlen is None else maxlen
    item_shape = next((np.shape(x[0]) for x in sequences if len(x)), ())
    padded = np.full((len(sequences), width, *item_shape), value, dtype)
    for row, sequence in zip(padded, sequences, strict=True):
        if count := min(len(sequence), width):
            kept = sequence[-count:] if cuts_start else sequence[:count]
            row[slice(-count, None) if pads_start else slice(count)] = kept
    return padded
