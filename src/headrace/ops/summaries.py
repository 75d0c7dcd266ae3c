"""The ops that give a serialised `Summary`. They run on the host, after the compiled step."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from headrace.base import dtypes
from headrace.base.compat import as_text
from headrace.base.dtypes import DType
from headrace.formats import protos, summaries, tensors
from headrace.graph import Array, Namespace, Op

_RED = (255, 0, 0, 255)


def _summary_op(signature: str, **traits: Any) -> Op:
    op = Op(f"{signature} -> summary: string", **traits).no_gradient()
    op.shape(lambda *inputs: ())
    return op


def _serialised(values: Iterable[Any]) -> Array:
    return np.array(protos.Summary(value=values).SerializeToString(), object)


def _tag(tag: Array) -> str:
    if tag.ndim:
        raise ValueError(f"Tag must be a scalar, but has shape {list(tag.shape)}.")
    return as_text(tag.item())


def _numbered(tag: Array, kind: str, items: Array, most: int) -> list[tuple[str, Array]]:
    """The first of a batch, each after its tag."""
    if most < 1:
        raise ValueError(f"max_outputs must be at least 1, not {most}.")
    stem = f"{_tag(tag)}/{kind}"
    return [(f"{stem}/{n}" if most > 1 else stem, item) for n, item in enumerate(items[:most])]


ScalarSummary = _summary_op("ScalarSummary(tags: string, values: T, *, T: reals)")


@ScalarSummary.numpy
def _scalars(xp: Namespace, tags: Array, values: Array) -> Array:
    if tags.shape != values.shape:
        raise ValueError(
            f"tags and values not the same shape: {list(tags.shape)} != {list(values.shape)}. "
            "Reduce the tensor to one number, or use tf.summary.histogram."
        )
    if not tags.ndim:
        return np.array(_scalar_opening(tags.item()) + values.astype("<f4").tobytes(), object)
    pairs = zip(tags.flat, values.astype("<f4").flat, strict=True)
    return np.array(b"".join(_scalar_opening(tag) + x.tobytes() for tag, x in pairs), object)


@functools.lru_cache(4096)
def _scalar_opening(tag: bytes) -> bytes:
    """A summary of one number ends with that number's bytes."""
    return _serialised([{"tag": as_text(tag), "simple_value": 0.0}]).item()[:-4]


HistogramSummary = _summary_op("HistogramSummary(tag: string, values: T, *, T: reals = float32)")


@HistogramSummary.numpy
def _histogram(xp: Namespace, tag: Array, values: Array) -> Array:
    if not np.isfinite(values).all():
        fault = "Nan" if np.isnan(values).any() else "Infinity"
        raise ValueError(
            f"{fault} in summary histogram for: {_tag(tag)}. If the model has diverged, try a "
            "lower learning rate; tf.check_numerics finds where it begins."
        )
    return _serialised([{"tag": _tag(tag), "histo": summaries.histogram(values)}])


ImageSummary = _summary_op(
    "ImageSummary(tag: string, tensor: T, *, max_images: int = 3,"
    " T: uint8 | float32 | float16 | float64 = float32, bad_color: tensor = None)"
)


def image_summary(tag: Any, tensor: Any, max_images: int, name: str) -> Any:
    red = np.array(_RED, np.uint8)
    return ImageSummary(tag, tensor, max_images=max_images, bad_color=red, name=name)


@ImageSummary.numpy
def _images(xp: Namespace, tag: Array, batch: Array, *, max_images: int, bad_color: Any) -> Array:
    if batch.ndim != 4 or batch.shape[3] not in (1, 3, 4) or 0 in batch.shape[1:]:
        raise ValueError(
            f"Tensor must be 4-D with last dim 1, 3, or 4, not {list(batch.shape)}: an image "
            "summary takes [batch, height, width, channels]."
        )
    color = np.asarray(_RED if bad_color is None else bad_color)
    return _serialised(
        {"tag": name, "image": summaries.image(pixels, color)}
        for name, pixels in _numbered(tag, "image", batch, max_images)
    )


AudioSummaryV2 = _summary_op(
    "AudioSummaryV2(tag: string, tensor: float32, sample_rate: float32, *, max_outputs: int = 3)"
)


@AudioSummaryV2.numpy
def _sounds(xp: Namespace, tag: Array, batch: Array, rate: Array, *, max_outputs: int) -> Array:
    if batch.ndim not in (2, 3) or 0 in batch.shape[2:]:
        raise ValueError(
            f"Tensor must be 3-D or 2-D, not {list(batch.shape)}: an audio summary takes "
            "[batch, frames, channels] or [batch, frames]."
        )
    if not rate.item() > 0:
        raise ValueError(f"sample_rate must be > 0, not {rate}.")
    return _serialised(
        {"tag": name, "audio": summaries.audio(samples, rate.item())}
        for name, samples in _numbered(tag, "audio", np.atleast_3d(batch), max_outputs)
    )


TensorSummaryV2 = _summary_op(
    "TensorSummaryV2(tag: string, tensor: T, serialized_summary_metadata: string)"
)


@TensorSummaryV2.numpy
def _tensor(xp: Namespace, tag: Array, tensor: Array, metadata: Array, *, T: DType) -> Array:
    if T is dtypes.string:
        proto = tensors.to_proto(tensor, T)
    else:  # readers expect the raw bytes, even of a scalar
        proto = protos.TensorProto(
            dtype=T.as_datatype_enum,
            tensor_shape=tensors.shape_proto(tensor.shape),
            tensor_content=tensor.tobytes(),
        )
    _merge_into(described := protos.SummaryMetadata(), [metadata.item()])
    return _serialised([{"tag": _tag(tag), "tensor": proto, "metadata": described}])


MergeSummary = _summary_op("MergeSummary(inputs: N * string)", skips_dead_inputs=True)


@MergeSummary.numpy
def _merge(xp: Namespace, inputs: Sequence[Array | None]) -> Array:
    """An input is None when it was made in a branch that was not taken."""
    merged, seen = protos.Summary(), set()
    _merge_into(
        merged, [content for x in inputs if x is not None for content in x.ravel().tolist()]
    )
    for tag in filter(None, [value.tag for value in merged.value]):
        if tag in seen:
            raise ValueError(f"Duplicate tag {tag} found in summary inputs. Merge each just once.")
        seen.add(tag)
    return np.array(merged.SerializeToString(), object)


def _merge_into(message: Any, contents: Iterable[bytes]) -> None:
    from google.protobuf.message import DecodeError

    for content in contents:
        try:
            message.MergeFromString(content)
        except DecodeError:
            raise ValueError(
                f"Could not parse one of the summary inputs: {content[:40]!r} is not a serialised "
                f"{type(message).__name__}."
            ) from None
