"""The functions that add summaries to a graph."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Sequence
from typing import Any

from headrace.base import dtypes, logging
from headrace.formats import protos
from headrace.graph import GraphKeys, Tensor, convert_to_tensor, get_default_graph, name_scope
from headrace.ops import summaries


def _cleaned(name: str) -> str:
    """`name` with only the characters that an op's name may have."""
    cleaned = re.sub(r"[^-/\w.]", "_", name, flags=re.ASCII).lstrip("/")
    if cleaned != name:
        logging.info("Summary name %s is illegal; using %s instead.", name, cleaned)
    return cleaned


@contextlib.contextmanager
def _summary_scope(name: str, family: str | None, value: Any) -> Iterator[tuple[str, str]]:
    """Gives the tag and the op's name. TensorBoard groups by the first part of a tag."""
    group = "" if family is None else _cleaned(family) + "/"
    with name_scope(group + _cleaned(name), values=[value]) as scope:
        yield group + scope.rstrip("/"), scope


def collected(summary: Tensor, collections: Sequence[Any] | None) -> Tensor:
    for key in [GraphKeys.SUMMARIES] if collections is None else collections:
        summary.graph.add_to_collection(key, summary)
    return summary


def scalar(name: str, tensor: Any, collections: Any = None, family: str | None = None) -> Tensor:
    """A summary of one number."""
    with _summary_scope(name, family, tensor) as (tag, scope):
        return collected(summaries.ScalarSummary(tag, tensor, name=scope), collections)


def histogram(name: str, values: Any, collections: Any = None, family: str | None = None) -> Tensor:
    """A summary of how values are distributed. Running it fails if one is not finite."""
    with _summary_scope(name, family, values) as (tag, scope):
        return collected(summaries.HistogramSummary(tag, values, name=scope), collections)


def image(
    name: str, tensor: Any, max_outputs: int = 3, collections: Any = None, family: str | None = None
) -> Tensor:
    """A summary of the first images of a `[batch, height, width, 1 or 3 or 4]` tensor."""
    with _summary_scope(name, family, tensor) as (tag, scope):
        return collected(summaries.image_summary(tag, tensor, max_outputs, scope), collections)


def audio(
    name: str,
    tensor: Any,
    sample_rate: Any,
    max_outputs: int = 3,
    collections: Any = None,
    family: str | None = None,
) -> Tensor:
    """A summary of the first sounds of a `[batch, frames]` or `[batch, frames, channels]` one."""
    with _summary_scope(name, family, tensor) as (tag, scope):
        rate = convert_to_tensor(sample_rate, dtypes.float32, "sample_rate")
        summary = summaries.AudioSummaryV2(tag, tensor, rate, max_outputs=max_outputs, name=scope)
        return collected(summary, collections)


def text(name: str, tensor: Tensor, collections: Any = None) -> Tensor:
    """A summary of strings, which TensorBoard shows as Markdown."""
    tensor = convert_to_tensor(tensor)
    if tensor.dtype.base_dtype is not dtypes.string:
        raise ValueError(f"Expected tensor {tensor.name} to have dtype string, got {tensor.dtype}")
    metadata = protos.SummaryMetadata(plugin_data={"plugin_name": "text"})
    return tensor_summary(name, tensor, collections=collections, summary_metadata=metadata)


def tensor_summary(
    name: str,
    tensor: Any,
    summary_description: str | None = None,
    collections: Any = None,
    summary_metadata: Any = None,
    family: str | None = None,
    display_name: str | None = None,
) -> Tensor:
    """A summary of a whole tensor, for the TensorBoard plugin that `summary_metadata` names."""
    # Messages merge when their bytes are joined, and TensorBoard's own class is welcome too.
    given = b"" if summary_metadata is None else summary_metadata.SerializeToString()
    labels = protos.SummaryMetadata(
        display_name=display_name, summary_description=summary_description
    )
    metadata = given + labels.SerializeToString()
    with _summary_scope(name, family, tensor) as (tag, scope):
        return collected(summaries.TensorSummaryV2(tag, tensor, metadata, name=scope), collections)


def merge(inputs: Sequence[Any], collections: Any = None, name: str | None = None) -> Tensor:
    """One summary with the values of several. Running it fails if two have the same tag."""
    if isinstance(inputs, list | tuple) and not inputs:
        raise ValueError("There are no summaries to merge: `inputs` is empty.")
    name = name and _cleaned(name)
    with name_scope(name, "Merge", inputs):
        return collected(summaries.MergeSummary(inputs, name=name), collections or ())


def merge_all(
    key: Any = GraphKeys.SUMMARIES, scope: str | None = None, name: str | None = None
) -> Tensor | None:
    """The merged summaries of a collection, or None if it has none."""
    found = get_default_graph().get_collection(key, scope)
    return merge(found, name=name) if found else None
