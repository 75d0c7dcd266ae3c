"""From the logits of a CTC model to labels."""

from __future__ import annotations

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
    Tensor,
    convert_to_tensor,
    name_scope,
)
from headrace.native import prefixes
from headrace.ops import array, math
from headrace.ops.nn.ctc import batch_size, check_lengths
from headrace.ops.nn.softmaxes import log_probabilities
from headrace.ops.sparse import parts

_INPUTS = "inputs: T, sequence_length: int32, *, T: float32 | float64 = float32"

CTCGreedyDecoder = Op(
    f"CTCGreedyDecoder({_INPUTS}, merge_repeated: bool = False) -> decoded_indices: int64,"
    " decoded_values: int64, decoded_shape: int64, log_probability: T"
).no_gradient()
CTCGreedyDecoder.shape(lambda *inputs: [*parts.result_dims(2), (batch_size(*inputs), 1)])


@CTCGreedyDecoder.numpy
def _likeliest_path(xp: Namespace, logits: Array, lengths: Array, *, merge_repeated: bool) -> Any:
    check_lengths(xp, lengths, len(logits))
    labels, counts, scores = prefixes.greedy(logits, lengths, merge_repeated)
    return *_as_sparse(labels, counts), scores


def _as_sparse(rows: Array, counts: Array) -> tuple[Array, Array, Array]:
    indices, shape = parts.ragged_indices(counts)
    return indices, rows[indices[:, 0], indices[:, 1]], shape


def ctc_greedy_decoder(
    inputs: Any, sequence_length: Any, merge_repeated: bool = True
) -> tuple[list[SparseTensor], Tensor]:
    """The labels along the likeliest class of each frame, and minus the sum of those logits."""
    *entries, scores = CTCGreedyDecoder(inputs, sequence_length, merge_repeated=merge_repeated)
    return [SparseTensor(*entries)], scores


CTCBeamSearchDecoder = Op(
    f"CTCBeamSearchDecoder({_INPUTS}, beam_width: int, top_paths: int, merge_repeated: bool = True)"
    " -> decoded_indices: top_paths * int64, decoded_values: top_paths * int64,"
    " decoded_shape: top_paths * int64, log_probability: T"
).no_gradient()


@CTCBeamSearchDecoder.shape
def _beams_shape(logits: Fact, lengths: Fact, *, beam_width: int, top_paths: int) -> list[Any]:
    if min(beam_width, top_paths) < 1:
        raise ValueError("beam_width and top_paths must be at least 1")
    scores: Dims = batch_size(logits, lengths), top_paths
    return [*([part] * top_paths for part in parts.result_dims(2)), scores]


@CTCBeamSearchDecoder.numpy
def _likeliest_labels(
    xp: Namespace,
    logits: Array,
    lengths: Array,
    *,
    beam_width: int,
    top_paths: int,
    merge_repeated: bool,
) -> Any:
    check_lengths(xp, lengths, len(logits))
    xp.check(top_paths <= beam_width, "requested more paths than the beam width.")
    frames = log_probabilities(xp, logits.astype(np.float64))
    found = prefixes.beam_search(frames, lengths, beam_width, top_paths, merge_repeated)
    if found is None:
        raise ValueError(
            "Less leaves in the beam search than requested: an example is too short for top_paths."
        )
    labels, counts, scores = found
    return *zip(*map(_as_sparse, labels, counts), strict=True), scores


def ctc_beam_search_decoder(
    inputs: Any,
    sequence_length: Any,
    beam_width: int = 100,
    top_paths: int = 1,
    merge_repeated: bool = True,
) -> tuple[list[SparseTensor], Tensor]:
    """The likeliest labellings and their log probabilities.

    `merge_repeated` also merges repeats that a blank separates, which is rarely wanted.
    """
    options: dict[str, Any] = {
        "beam_width": beam_width,
        "top_paths": top_paths,
        "merge_repeated": merge_repeated,
    }
    *entries, scores = CTCBeamSearchDecoder(inputs, sequence_length, **options)
    return [SparseTensor(*path) for path in zip(*entries, strict=True)], scores


def ctc_beam_search_decoder_v2(
    inputs: Any, sequence_length: Any, beam_width: int = 100, top_paths: int = 1
) -> tuple[list[SparseTensor], Tensor]:
    """`ctc_beam_search_decoder`, keeping repeated labels."""
    return ctc_beam_search_decoder(inputs, sequence_length, beam_width, top_paths, False)


def _packed(labels: Tensor, is_kept: Tensor, width: Any = None) -> tuple[Tensor, Tensor]:
    """Each row's kept labels, moved to its front and followed by zeros, and how many they are."""
    flags = math.cast(is_kept, dtypes.int64)
    counts, places = math.reduce_sum(flags, 1), array.where(is_kept)
    columns = array.gather_nd(math.cumsum(flags, 1, exclusive=True), places)
    width = math.reduce_max(counts) if width is None else width
    shape = [array.shape(labels, out_type=dtypes.int64)[0], width]
    targets = array.stack([places[:, 0], columns], 1)
    return array.scatter_nd(targets, array.gather_nd(labels, places), shape), counts


def collapse_repeated(
    labels: Any, seq_length: Any, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """Padded labels with each run of one label made single, and their new lengths."""
    with name_scope(name, "collapse_repeated_labels", [labels, seq_length]):
        labels, lengths = convert_to_tensor(labels), convert_to_tensor(seq_length)
        changes = math.not_equal(labels[:, 1:], labels[:, :-1])
        is_new = array.concat([array.ones_like(labels[:, :1], dtypes.bool), changes], 1)
        packed, counts = _packed(
            labels, is_new & array.sequence_mask(lengths, array.shape(labels)[1])
        )
        return packed, math.cast(counts, lengths.dtype)


def ctc_unique_labels(labels: Any, name: str | None = None) -> list[Tensor]:
    """Each row's distinct labels, padded with zeros, and each label's place among them."""
    with name_scope(name, "ctc_unique_labels", [labels]):
        labels = math.cast(labels, dtypes.int64)
        width = array.shape(labels, out_type=dtypes.int64)[1]
        same = math.equal(labels[:, :, None], labels[:, None])
        firsts = math.argmax(math.cast(same, dtypes.int32), 2)
        is_first = math.equal(firsts, math.range(width))
        ranks = math.cumsum(math.cast(is_first, dtypes.int32), 1, exclusive=True)
        return [_packed(labels, is_first, width)[0], array.gather(ranks, firsts, batch_dims=1)]
