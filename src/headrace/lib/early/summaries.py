"""The first summary functions, whose tag is used as it is given, and may be a tensor."""

from typing import Any

from headrace.base import dtypes
from headrace.graph import GraphKeys, Tensor, convert_to_tensor, get_default_graph, name_scope
from headrace.lib.early.calls import also_takes
from headrace.lib.summary import recording
from headrace.ops import summaries

image = also_takes(recording.image, max_images="max_outputs")


def merge_summary(inputs: Any, collections: Any = None, name: Any = None) -> Tensor:
    """The 0.x name of `summary.merge`."""
    with name_scope(name, "MergeSummary", inputs):
        return recording.collected(summaries.MergeSummary(inputs, name=name), collections or ())


def merge_all_summaries(key: Any = GraphKeys.SUMMARIES) -> Tensor | None:
    """The 0.x name of `summary.merge_all`."""
    found = get_default_graph().get_collection(key)
    return merge_summary(found) if found else None


def scalar_summary(tags: Any, values: Any, collections: Any = None, name: Any = None) -> Tensor:
    """The 0.x form of `summary.scalar`."""
    with name_scope(name, "ScalarSummary", [tags, values]) as scope:
        return recording.collected(summaries.ScalarSummary(tags, values, name=scope), collections)


def histogram_summary(tag: Any, values: Any, collections: Any = None, name: Any = None) -> Tensor:
    """The 0.x form of `summary.histogram`."""
    with name_scope(name, "HistogramSummary", [tag, values]) as scope:
        return recording.collected(summaries.HistogramSummary(tag, values, name=scope), collections)


def image_summary(
    tag: Any, tensor: Any, max_images: int = 3, collections: Any = None, name: Any = None
) -> Tensor:
    """The 0.x form of `summary.image`."""
    with name_scope(name, "ImageSummary", [tag, tensor]) as scope:
        summary = summaries.image_summary(tag, tensor, max_images, scope)
        return recording.collected(summary, collections)


def audio_summary(
    tag: Any,
    tensor: Any,
    sample_rate: Any,
    max_outputs: int = 3,
    collections: Any = None,
    name: Any = None,
) -> Tensor:
    """The 0.x form of `summary.audio`."""
    with name_scope(name, "AudioSummary", [tag, tensor]) as scope:
        rate = convert_to_tensor(sample_rate, dtypes.float32, "sample_rate")
        summary = summaries.AudioSummaryV2(tag, tensor, rate, max_outputs=max_outputs, name=scope)
        return recording.collected(summary, collections)
