"""Summaries of whole collections of tensors."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterable
from typing import Any

from headrace.base import dtypes
from headrace.graph import GraphKeys, Tensor
from headrace.graph.scopes import get_collection
from headrace.lib.summary import recording
from headrace.ops import math

Summarizer = Callable[[Any], Tensor]


def summarize_tensor(tensor: Any, tag: str | None = None) -> Tensor:
    """A scalar summary of a scalar, and a histogram of anything else."""
    record = recording.scalar if tensor.shape.rank == 0 else recording.histogram
    return record(tag or f"{tensor.op.name}_summary", tensor)


def summarize_activation(op: Tensor) -> Tensor:
    """A histogram, and for a rectifier the fractions at its limits."""

    def fraction(tag: str, is_at_limit: Tensor) -> None:
        share = math.reduce_mean(math.cast(is_at_limit, dtypes.float32))
        recording.scalar(f"{op.op.name}/{tag}", share)

    if op.op.type in ("Relu", "Softplus", "Relu6"):
        fraction("zeros", op.op.inputs[0] < 0.0)
    if op.op.type == "Relu6":
        fraction("sixes", op.op.inputs[0] > 6.0)
    return recording.histogram(f"{op.op.name}/activation", op)


def summarize_tensors(
    tensors: Iterable[Any], summarizer: Summarizer = summarize_tensor
) -> list[Tensor]:
    """A summary of each of the tensors."""
    return [summarizer(tensor) for tensor in tensors]


def summarize_collection(
    collection: str, name_filter: str | None = None, summarizer: Summarizer = summarize_tensor
) -> list[Tensor]:
    """A summary of each tensor in a collection whose name matches."""
    chosen = [x for x in get_collection(collection) if re.match(name_filter or "", x.op.name)]
    return summarize_tensors(chosen, summarizer)


def summarize_activations(
    name_filter: str | None = None, summarizer: Summarizer = summarize_activation
) -> list[Tensor]:
    """A summary of each collected activation whose name matches."""
    return summarize_collection(GraphKeys.ACTIVATIONS, name_filter, summarizer)


summarize_variables = functools.partial(summarize_collection, GraphKeys.GLOBAL_VARIABLES)
summarize_weights = functools.partial(summarize_collection, GraphKeys.WEIGHTS)
summarize_biases = functools.partial(summarize_collection, GraphKeys.BIASES)
