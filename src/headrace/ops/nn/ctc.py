"""The loss of connectionist temporal classification (Graves, 2006). The last class is blank."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from headrace.base import dtypes
from headrace.graph import (
    Array,
    Dims,
    Fact,
    Namespace,
    Op,
    Operation,
    SparseTensor,
    Tensor,
    convert_to_tensor,
    dims,
    lowerable,
    name_scope,
)
from headrace.graph.regions import COMPILE_ATTR
from headrace.graph.sparse import as_sparse
from headrace.native import alignments
from headrace.ops import array, basics, math
from headrace.ops.common import check_indices, either
from headrace.ops.math.segments import combine_rows
from headrace.ops.natively import natively
from headrace.ops.nn.softmaxes import log_probabilities


def _has_ragged_labels(op: Operation) -> bool:
    """Compiled in, a label count that differs on each step would keep the whole network cold."""
    return (
        not dims.is_full(op.inputs[2].dims)
        and COMPILE_ATTR not in op.attrs
        and "_dense" not in op.attrs
    )


CTCLoss = Op(
    "CTCLoss(inputs: T, labels_indices: int64, labels_values: int32, sequence_length: int32, *,"
    " preprocess_collapse_repeated: bool = False, ctc_merge_repeated: bool = True,"
    " ignore_longer_outputs_than_inputs: bool = False, T: float32 | float64 = float32)"
    " -> loss: T, gradient: T",
    host=_has_ragged_labels,
    can_be_padded=True,
    is_native=True,
)


def batch_size(logits: Fact, lengths: Fact) -> int | None:
    frames, batch, _ = dims.with_rank(logits.dims, 3)
    if frames == 0:
        raise ValueError("Max time or first dimension of input cannot be 0")
    return dims.merge_sizes(batch, dims.with_rank(lengths.dims, 1)[0])


def check_lengths(xp: Namespace, lengths: Array, frames: int) -> None:
    if lengths.size:
        is_bad = (lengths > frames) | (lengths < 0)
        first = xp.argmax(is_bad)

        def describe(example: Array, length: Array) -> str:
            return (
                f"sequence_length({example}) <= {frames} does not hold, or it is negative: it is "
                f"{length}. The logits are read as [time, batch, classes]."
            )

        xp.check(~is_bad[first], describe, first, xp.asarray(lengths)[first])


@CTCLoss.shape
def _loss_shape(logits: Fact, indices: Fact, labels: Fact, lengths: Fact) -> list[Dims]:
    dims.merge(dims.with_rank(indices.dims, 2), (*dims.with_rank(labels.dims, 1), 2))
    batch, (frames, _, classes) = batch_size(logits, lengths), dims.with_rank(logits.dims, 3)
    return [(batch,), (frames, batch, classes)]


class _States(NamedTuple):
    """Each example's labels, with a blank around each, and all the examples end to end."""

    example: Array
    symbol: Array
    #: The place in its own example, whose last state is at twice its count of labels.
    place: Array
    counts: Array


def _shifted(xp: Namespace, x: Array, by: int, fill: Any) -> Array:
    """`x`, moved `by` places towards its end, or towards its start if that is negative."""
    padding = xp.full(abs(by), fill, x.dtype)
    return xp.concatenate([padding, x])[: x.size] if by > 0 else xp.concatenate([x, padding])[-by:]


def _states(
    xp: Namespace, rows: Array, labels: Array, batch: int, blank: int, collapse: bool
) -> _States:
    check_indices(xp, rows, batch, "The example of labels_indices")
    xp.check(
        xp.all(rows[1:] >= rows[:-1]), "label SparseTensor is not valid: indices are out of order"
    )
    xp.check(
        xp.all(labels >= 0), "All labels must be nonnegative integers. Leave padding out of them."
    )
    follows, previous = rows == _shifted(xp, rows, 1, -1), _shifted(xp, labels, 1, 0)
    is_kept = labels < blank
    xp.check(
        ~xp.any(is_kept & follows & (previous >= blank)),
        "Saw a non-null label (index >= num_classes - 1) following a null label. Labels must be "
        f"below {blank}, since the last class is the blank: give the logits one more class.",
    )
    if collapse:
        is_kept &= ~(follows & (previous == labels))
    counts, size = combine_rows(xp, is_kept.astype(np.int64), rows, batch), 2 * labels.size + batch
    starts = 2 * (xp.cumsum(counts) - counts) + xp.arange(batch)
    example = xp.cumsum(xp.scatter(xp.zeros(size, np.int64), starts, 1, "add")) - 1
    positions = xp.where(is_kept, 2 * xp.cumsum(is_kept) - 1 + rows, size)
    symbol = xp.scatter(xp.full(size, blank, np.int32), positions, labels)
    return _States(example, symbol, xp.arange(size) - starts[example], counts)


def _log_sum(xp: Namespace, a: Array, b: Array, c: Array) -> Array:
    top = xp.maximum(xp.maximum(a, b), xp.maximum(c, np.finfo(a.dtype).min))
    return top + xp.log(xp.exp(a - top) + xp.exp(b - top) + xp.exp(c - top))


def _scan(xp: Namespace, step: Callable[..., Any], state: Array, *sequences: Array) -> Array:
    """What `step(state, *items)`, which gives a new state and a result, gives at each frame."""
    if xp.traced:
        return xp.lax.scan(lambda state, items: step(state, *items), state, sequences)[1]
    results = []
    for items in zip(*sequences, strict=True):
        state, result = step(state, *items)
        results.append(result)
    return np.stack(results)


def _log_occupancy(
    xp: Namespace, states: _States, emitted: Array, lengths: Array, merge: bool
) -> Array:
    """The log probability of the paths that are in each state at each frame."""
    place, last = states.place, 2 * states.counts[states.example]
    is_label = place % 2 == 1
    may_skip = is_label & (place >= 2)
    if merge:
        may_skip &= states.symbol != _shifted(xp, states.symbol, 2, -1)

    def cost(is_allowed: Array) -> Array:
        return xp.where(is_allowed & (place <= last), 0, -np.inf).astype(emitted.dtype)

    stay, advance, skip = cost(~is_label | merge), cost(place >= 1), cost(may_skip)

    def forward(before: Array, emission: Array) -> tuple[Array, Array]:
        now = before + emission
        moves = (_shifted(xp, now, 1, -np.inf) + advance, _shifted(xp, now, 2, -np.inf) + skip)
        return _log_sum(xp, now + stay, *moves), now

    def backward(after: Array, emission: Array, frame: Array) -> tuple[Array, Array]:
        after = xp.where(frame == final_frame, ending, after)
        now = after + emission
        moves = (_shifted(xp, now + advance, -1, -np.inf), _shifted(xp, now + skip, -2, -np.inf))
        return _log_sum(xp, now + stay, *moves), after

    final_frame, ending = lengths[states.example] - 1, cost(place >= last - 1)
    never, frames = xp.full(place.size, -np.inf, emitted.dtype), xp.arange(emitted.shape[0])
    arriving = _scan(xp, forward, cost(place < 2), emitted)
    return arriving + _scan(xp, backward, never, emitted[::-1], frames[::-1])[::-1]


@CTCLoss.kernel
@lowerable
def _loss(
    xp: Namespace,
    logits: Array,
    indices: Array,
    labels: Array,
    lengths: Array,
    *,
    preprocess_collapse_repeated: bool,
    ctc_merge_repeated: bool,
    ignore_longer_outputs_than_inputs: bool,
) -> tuple[Array, Array]:
    frames, batch, classes = logits.shape
    if not batch:
        return xp.zeros(0, logits.dtype), logits
    logits, rows, labels, lengths = map(xp.asarray, (logits, indices[:, 0], labels, lengths))
    check_lengths(xp, lengths, frames)
    states = _states(xp, rows, labels, batch, classes - 1, preprocess_collapse_repeated)
    is_too_long = states.counts > lengths
    if not ignore_longer_outputs_than_inputs:
        first = xp.argmax(is_too_long)
        xp.check(~is_too_long[first], _too_long, first, states.counts[first], lengths[first])

    logs, slots = log_probabilities(xp, logits), states.example * classes + states.symbol
    emitted = xp.take(logs.reshape(frames, -1), slots, axis=1, mode="clip")
    paths = _log_occupancy(xp, states, emitted, lengths, ctc_merge_repeated)
    # Every path is in one of its example's first two states at the first frame.
    top = combine_rows(xp, paths[0], states.example, batch, "max")
    shares = xp.exp(paths[0] - top[states.example])
    likelihood = top + xp.log(combine_rows(xp, shares, states.example, batch))
    occupancy = xp.exp(paths - xp.where(likelihood > -np.inf, likelihood, 0)[states.example])
    expected = combine_rows(xp, occupancy.T, slots, batch * classes).T.reshape(logits.shape)

    counts = ~is_too_long & (lengths > 0)
    is_live = (counts & (xp.arange(frames)[:, None] < lengths))[..., None]
    gradient = xp.where(is_live, xp.exp(logs) - expected, 0)
    return xp.where(counts, -likelihood, 0), gradient


natively(_loss)(alignments.loss_and_gradient)


def _too_long(example: Array, required: Array, available: Array) -> str:
    return (
        f"Not enough time for target transition sequence (required: {required}, available: "
        f"{available}) in example {example}. Give it more frames, or leave such examples out with "
        "ignore_longer_outputs_than_inputs=True."
    )


@CTCLoss.gradient
def _loss_gradient(op: Operation, grad: Tensor, _: Any) -> list[Tensor | None]:
    slope = basics.PreventGradient(op.outputs[1], message="ctc_loss has no second derivative")
    return [grad[:, None] * slope, None, None, None]


def ctc_loss(
    labels: SparseTensor,
    inputs: Any = None,
    sequence_length: Any = None,
    preprocess_collapse_repeated: bool = False,
    ctc_merge_repeated: bool = True,
    ignore_longer_outputs_than_inputs: bool = False,
    time_major: bool = True,
    logits: Any = None,
) -> Tensor:
    """For each example, the negative log probability of all the alignments of its labels."""
    labels = as_sparse(
        labels,
        "Expected labels (first argument) to be a SparseTensor. For dense labels use "
        "tf.nn.ctc_loss_v2.",
    )
    inputs = either("logits", logits, "inputs", inputs)
    return CTCLoss(
        inputs if time_major else array.transpose(inputs, [1, 0, 2]),
        labels.indices,
        labels.values,
        sequence_length,
        preprocess_collapse_repeated=preprocess_collapse_repeated,
        ctc_merge_repeated=ctc_merge_repeated,
        ignore_longer_outputs_than_inputs=ignore_longer_outputs_than_inputs,
    )[0]


@CTCLoss.portable
def _with_empty_labels(op: Operation, logits: Tensor, *rest: Tensor) -> list[Tensor] | None:
    """TensorFlow's kernel gives no loss to an example whose labels are all padding."""
    if "_dense" not in op.attrs:
        return None
    indices, values, lengths = rest
    loss, gradient = CTCLoss(logits, indices, values, lengths)
    frames, blank = array.shape(logits)[0], array.shape(logits)[2] - 1
    is_live = math.cast(array.sequence_mask(lengths, frames), logits.dtype)
    blanks = logits[:, :, -1] - math.reduce_logsumexp(logits, 2)
    only_blanks = -math.reduce_sum(array.transpose(blanks) * is_live, 1)
    is_empty = math.equal(math.segment_min(values, indices[:, 0]), blank)
    return [array.where(is_empty, only_blanks, loss), gradient]


def _with_blank_padding(labels: Tensor, lengths: Any, blank: Tensor) -> SparseTensor:
    """Every place of a dense matrix as an entry, so that the count of entries is fixed."""
    shape = array.shape(labels, out_type=dtypes.int64)
    places = math.range(shape[0] * shape[1])
    indices = array.stack([places // shape[1], places % shape[1]], 1)
    padded = array.where_v2(array.sequence_mask(lengths, array.shape(labels)[1]), labels, blank)
    return SparseTensor(indices, array.reshape(padded, [-1]), shape)


def ctc_loss_v2(
    labels: Any,
    logits: Any,
    label_length: Any,
    logit_length: Any,
    logits_time_major: bool = True,
    unique: Any = None,
    blank_index: Any = None,
    name: str | None = None,
) -> Tensor:
    """`ctc_loss` with any class as the blank, and with labels that may be dense and padded.

    `unique` is a speed hint, and is not used.
    """
    is_sparse = isinstance(labels, SparseTensor)
    if is_sparse and blank_index is None:
        raise ValueError("blank_index must be given when using SparseTensor labels.")
    with name_scope(name, "ctc_loss_dense", [logits]):
        logits = convert_to_tensor(logits, name="logits")
        classes = array.shape(logits)[2]
        blank = (0 if blank_index is None else blank_index) % classes
        order = array.concat([math.range(blank), math.range(blank + 1, classes), [blank]], 0)
        values = math.cast(labels.values if is_sparse else labels, dtypes.int32)
        values -= math.cast(values > blank, dtypes.int32)
        if is_sparse:
            labels = labels.with_values(values)
        else:
            labels = _with_blank_padding(values, label_length, classes - 1)
        lengths = math.cast(logit_length, dtypes.int32)
        loss = ctc_loss(
            labels, array.gather(logits, order, axis=2), lengths, time_major=logits_time_major
        )
        if not is_sparse:
            loss.op.attrs["_dense"] = True
        return loss
