"""From the logits of a CTC model to labels."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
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
from headrace.ops import array, math
from headrace.ops.nn.ctc import batch_size, check_lengths
from headrace.ops.nn.softmaxes import log_probabilities
from headrace.ops.sparse import parts

Labels = tuple[int, ...]

_INPUTS = "inputs: T, sequence_length: int32, *, T: float32 | float64 = float32"

CTCGreedyDecoder = Op(
    f"CTCGreedyDecoder({_INPUTS}, merge_repeated: bool = False) -> decoded_indices: int64,"
    " decoded_values: int64, decoded_shape: int64, log_probability: T"
).no_gradient()
CTCGreedyDecoder.shape(lambda *inputs: [*parts.result_dims(2), (batch_size(*inputs), 1)])


@CTCGreedyDecoder.numpy
def _likeliest_path(xp: Namespace, logits: Array, lengths: Array, *, merge_repeated: bool) -> Any:
    check_lengths(xp, lengths, len(logits))
    path, is_live = logits.argmax(axis=2).T, np.arange(len(logits)) < lengths[:, None]
    is_label = is_live & (path != logits.shape[2] - 1)
    if merge_repeated:
        is_label[:, 1:] &= path[:, 1:] != path[:, :-1]
    indices, shape = parts.ragged_indices(is_label.sum(axis=1))
    scores = -logits.max(axis=2).T.sum(1, keepdims=True, where=is_live)
    return indices, path[is_label], shape, scores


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


def _beam_search(frames: np.ndarray, width: int) -> tuple[list[Labels], np.ndarray]:
    """The likeliest prefixes, best first. Paths that end in a blank are summed apart."""
    blank = frames.shape[1] - 1
    prefixes: list[Labels] = [()]
    by_blank, by_label = np.zeros(1), np.full(1, -np.inf)
    for frame in frames:
        count, total = len(prefixes), np.logaddexp(by_blank, by_label)
        last = np.array([prefix[-1] if prefix else blank for prefix in prefixes])
        longer = total[:, None] + frame
        longer[np.arange(count), last] = by_blank + frame[last]  # a repeat needs a blank between
        longer[:, blank] = -np.inf
        by_blank, by_label = total + frame[blank], by_label + frame[last]

        # A longer prefix that is in the beam already adds to that entry.
        places = {prefix: place for place, prefix in enumerate(prefixes)}
        parents = np.array([places.get(prefix[:-1], -1) if prefix else -1 for prefix in prefixes])
        (children,) = np.nonzero(parents >= 0)
        joins = parents[children], last[children]
        by_label[children] = np.logaddexp(by_label[children], longer[joins])
        longer[joins] = -np.inf

        by_blank = np.concatenate([by_blank, np.full(longer.size, -np.inf)])
        scores = np.concatenate([np.logaddexp(by_blank[:count], by_label), longer.ravel()])
        best = np.argpartition(-scores, min(width, len(scores)) - 1)[:width]
        best = best[np.lexsort((best, -scores[best]))]
        best = best[: max(np.count_nonzero(scores[best] > -np.inf), 1)]
        by_blank, by_label = by_blank[best], np.concatenate([by_label, longer.ravel()])[best]
        origins = (divmod(choice - count, blank + 1) for choice in best.tolist())
        prefixes = [
            prefixes[choice] if choice < count else (*prefixes[parent], label)
            for choice, (parent, label) in zip(best.tolist(), origins, strict=True)
        ]
    return prefixes, np.logaddexp(by_blank, by_label)


def _as_sparse(rows: Sequence[Labels], merge_repeated: bool) -> tuple[Array, Array, Array]:
    if merge_repeated:
        rows = [tuple(label for label, _ in itertools.groupby(row)) for row in rows]
    indices, shape = parts.ragged_indices(list(map(len, rows)))
    return indices, np.fromiter(itertools.chain.from_iterable(rows), np.int64), shape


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
    beams = [_beam_search(frames[:length, row], beam_width) for row, length in enumerate(lengths)]
    xp.check(
        all(len(prefixes) >= top_paths for prefixes, _ in beams),
        "Less leaves in the beam search than requested: an example is too short for top_paths.",
    )
    paths = [_as_sparse([found[n] for found, _ in beams], merge_repeated) for n in range(top_paths)]
    scores = np.array([scores[:top_paths] for _, scores in beams]).reshape(-1, top_paths)
    return *zip(*paths, strict=True), scores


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
