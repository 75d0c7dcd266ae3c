"""Candidate samplers: a few classes out of many, with how often each is expected."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from headrace.base import decoding, errors, files
from headrace.graph import Array, Dims, Fact, Namespace, Op, Operation, Ref, Tensor, dims, lowerable
from headrace.graph.kernels import NUMPY
from headrace.native.distinct import numbered
from headrace.ops.common import check_indices, named
from headrace.ops.natively import natively
from headrace.ops.random.class_distributions import (
    ClassDistribution,
    FixedUnigram,
    LearnedUnigram,
    LogUniform,
    Uniform,
)
from headrace.ops.random.philox import STATE_SIZE, Stream, initial_state, stream_at
from headrace.ops.random.seeds import SEED_ATTRS, seed_attrs

_BLOCKS_PER_SAMPLE = 512  # TensorFlow's stride between runs, so later runs give its classes too
_CLASSES_WEIGHED = 64  # for each that is sampled


class Candidates(NamedTuple):
    sampled_candidates: Tensor
    true_expected_count: Tensor
    sampled_expected_count: Tensor


def _check_labels(true_classes: Fact, num_true: int) -> int | None:
    """The number of rows of labels."""
    rows, columns = dims.with_rank(true_classes.dims, 2)
    if not isinstance(true_classes, Tensor) and columns != num_true:
        raise ValueError(
            f"true_classes must have num_true columns: it has {columns}, and num_true is {num_true}"
        )
    return rows


def _candidates_shape(
    true_classes: Fact, *, num_true: int, num_sampled: int, range_max: int = 1
) -> list[Dims]:
    counts = {"num_true": num_true, "num_sampled": num_sampled, "range_max": range_max}
    for name, count in counts.items():
        if count < 1:
            raise ValueError(f"{name} must be at least 1, not {count},")
    return [(num_sampled,), (_check_labels(true_classes, num_true), num_true), (num_sampled,)]


def _sampler(name: str, attrs: str = "range_max: int,") -> Op:
    op = Op(
        f"{name}CandidateSampler(true_classes: int64, *, num_true: int, num_sampled: int,"
        f" unique: bool, {attrs} {SEED_ATTRS}) -> sampled_candidates: int64,"
        " true_expected_count: float32, sampled_expected_count: float32",
        stateful=True,
    )
    op.shape(_candidates_shape)
    return op.no_gradient()


UniformSampler = _sampler("Uniform")
LogUniformSampler = _sampler("LogUniform")
LearnedUnigramSampler = _sampler("LearnedUnigram")
FixedUnigramSampler = _sampler(
    "FixedUnigram",
    "range_max: int, vocab_file: str = '', distortion: float = 1.0, num_reserved_ids: int = 0,"
    " num_shards: int = 1, shard: int = 0, unigrams: list[float] = [],",
)
AllSampler = _sampler("All", "")
UniformSampler.state(initial_state)
LogUniformSampler.state(initial_state)


def _check_enough(num_sampled: int, available: int, which: str) -> None:
    if num_sampled > available:
        raise errors.InvalidArgumentError.of(
            f"Sampler's range is too small. It cannot draw {num_sampled} distinct classes from the "
            f"{available} {which}. Lower num_sampled, or sample with unique=False."
        )


def _distinct(stream: Stream, source: ClassDistribution, count: int) -> tuple[Array, Array]:
    """The first `count` distinct classes that are drawn, and how many draws that takes.

    Draws come in batches, so that every shape is fixed. One batch is usually enough.
    """
    xp = stream.xp
    batch = _ample_batch(source, count) if xp.is_lazy else 2 * count + 16

    def draw_more(progress: tuple[Array, Array]) -> tuple[Array, Array]:
        found, tries = progress
        numbers = (tries + xp.arange(batch)).astype(np.uint64)
        pool = xp.concatenate([found, source.draw(stream, numbers)])
        is_new = _first_occurrences(xp, pool) & (pool >= 0)
        seen = xp.cumsum(is_new, dtype=np.int32)
        found = xp.scatter(found, xp.where(is_new, seen - 1, count), pool)
        return found, tries + xp.minimum(xp.sum(seen[count:] < count) + 1, batch)

    def is_short(progress: tuple[Array, Array]) -> Array:
        return progress[0][-1] < 0

    progress = xp.full(count, -1, np.int64), xp.zeros((), np.int64)
    if xp.is_lazy:
        progress = draw_more(progress)
        xp.check(~is_short(progress), "The batch was too small.")  # and NumPy draws them again
        return progress
    if xp.traced:
        return xp.lax.while_loop(is_short, draw_more, progress)
    while is_short(progress):
        progress = draw_more(progress)
    return progress


def _ample_batch(source: ClassDistribution, count: int) -> int:
    """So many draws that they hold `count` distinct classes, all but once in a million times."""
    chances = source.probability(NUMPY, np.arange(min(source.size, _CLASSES_WEIGHED * count)))
    for batch in range(count + 16, 16 * count + 64, count // 2 + 8):
        unseen = np.exp(-batch * chances)
        # The classes that are not weighed are rare ones, of which at least half are new.
        expected = np.sum(1 - unseen) + batch * (1 - np.sum(chances)) / 2
        if expected - 5 * np.sqrt(min(expected, np.sum(unseen) + batch)) >= count:
            return batch
    raise ValueError("Too few classes are likely.")


@lowerable
def _first_occurrences(xp: Namespace, values: Array) -> Array:
    order = xp.argsort(values, stable=True)
    ordered = values[order]
    starts = xp.concatenate([np.ones(1, bool), ordered[1:] != ordered[:-1]])
    return xp.scatter(xp.zeros_like(starts), order, starts)


@natively(_first_occurrences, fuses=True)
def _unrepeated(values: Array) -> Array:
    found = numbered(values, is_padded=True)
    return found and found[1] == np.arange(len(values))


def _sample(
    xp: Namespace, op: Operation, state: Ref, source: ClassDistribution, true_classes: Array
) -> tuple[Array, Array, Array]:
    count, stream = op.attrs["num_sampled"], stream_at(xp, state.read())
    if op.attrs["unique"]:
        _check_enough(count, op.attrs["range_max"], "that there are")
        sampled, tries = _distinct(stream, source, count)
    else:
        sampled, tries = source.draw(stream, xp.arange(count, dtype=np.uint64)), count

    def expected(classes: Array) -> Array:
        chance = source.probability(xp, classes).astype(np.float32)
        at_least_once = -xp.expm1(xp.asarray(tries, np.float32) * xp.log1p(-chance))
        return xp.where(tries == count, chance * count, at_least_once)

    results = sampled, expected(true_classes), expected(sampled)
    blocks = np.array([_BLOCKS_PER_SAMPLE * count], np.uint64)
    state.scatter(np.array([STATE_SIZE - 1]), blocks, "add")
    return results


@UniformSampler.kernel
def _uniform(xp: Namespace, labels: Array, *, op: Operation, range_max: int, state: Ref) -> Any:
    return _sample(xp, op, state, Uniform(range_max), labels)


@LogUniformSampler.kernel
def _log_uniform(xp: Namespace, labels: Array, *, op: Operation, range_max: int, state: Ref) -> Any:
    return _sample(xp, op, state, LogUniform(range_max), labels)


@LearnedUnigramSampler.state
def _unseen(*, range_max: int, seed: int, seed2: int) -> np.ndarray:
    return np.concatenate([initial_state(seed=seed, seed2=seed2), LearnedUnigram.table(range_max)])


@LearnedUnigramSampler.kernel
def _learned(xp: Namespace, labels: Array, *, op: Operation, range_max: int, state: Ref) -> Any:
    check_indices(xp, labels, range_max, "true_classes")
    results = _sample(xp, op, state, LearnedUnigram(range_max, state.read()), labels)
    counters = LearnedUnigram(range_max, state.read()).counters(xp, labels.ravel())
    state.scatter(counters, np.uint64(1), "add")
    return results


@FixedUnigramSampler.state
def _tabulated(
    *,
    num_sampled: int,
    unique: bool,
    range_max: int,
    vocab_file: str,
    distortion: float,
    num_reserved_ids: int,
    num_shards: int,
    shard: int,
    unigrams: list[float],
    seed: int,
    seed2: int,
) -> np.ndarray:
    if bool(vocab_file) == bool(unigrams):
        raise errors.InvalidArgumentError.of(
            "Must only provide one of vocab_file and unigrams."
            if unigrams
            else "Must provide either vocab_file or unigrams."
        )
    given = np.array(unigrams or _read_counts(vocab_file))
    if not (np.isfinite(given) & (given >= 0)).all():
        raise errors.InvalidArgumentError.of("Unigram counts must be finite, and not negative.")
    reserved = np.zeros(num_reserved_ids)[shard::num_shards]
    # As in TensorFlow, the dealing goes on from this shard's count of reserved ids.
    dealt = given[(shard - len(reserved)) % num_shards :: num_shards]
    weights = np.concatenate([reserved, dealt**distortion])
    if len(weights) != range_max:
        sharding = f", dealt to {num_shards} shards," if num_shards > 1 else ""
        raise errors.InvalidArgumentError.of(
            f"range_max is {range_max}, but {num_reserved_ids} reserved ids and {len(given)} "
            f"unigram counts{sharding} make {len(weights)} classes. Make the two equal."
        )
    if not 0 < weights.sum() < np.inf:
        raise errors.InvalidArgumentError.of(f"The unigram weights add up to {weights.sum()}.")
    if unique:
        _check_enough(num_sampled, int(np.count_nonzero(weights)), "that have any weight")
    return np.concatenate([initial_state(seed=seed, seed2=seed2), FixedUnigram.table(weights)])


def _read_counts(path: str) -> list[float]:
    counts = []
    for number, line in enumerate(decoding.read_utf8(path).splitlines(), 1):
        try:
            if line.strip():
                counts.append(float(line.rpartition(b",")[2]))
        except ValueError:
            raise errors.InvalidArgumentError.of(
                f"Wrong vocabulary format at line {number} of {path}: "
                f"{line.decode(errors='replace')!r}. Each line must end in a count: word,12"
            ) from None
    return counts


@FixedUnigramSampler.kernel
def _fixed(xp: Namespace, labels: Array, *, op: Operation, range_max: int, state: Ref) -> Any:
    return _sample(xp, op, state, FixedUnigram(range_max, state.read()), labels)


@AllSampler.kernel
def _all(xp: Namespace, labels: Array, *, num_sampled: int) -> Any:
    return xp.arange(num_sampled), xp.ones(labels.shape), xp.ones(num_sampled)


def _candidates(
    op: Op, true_classes: Any, seed: int | None, name: str | None, **attrs: Any
) -> Candidates:
    return Candidates(*op(true_classes, **attrs, **seed_attrs(seed), name=name))


def _over_a_range(op: Op, name: str, doc: str) -> Any:
    def sampler(
        true_classes: Any,
        num_true: int,
        num_sampled: int,
        unique: bool,
        range_max: int,
        seed: int | None = None,
        name: str | None = None,
    ) -> Candidates:
        sizes = {"num_true": num_true, "num_sampled": num_sampled, "range_max": range_max}
        return _candidates(op, true_classes, seed, name, unique=unique, **sizes)

    return named(sampler, name, doc)


uniform_candidate_sampler = _over_a_range(
    UniformSampler,
    "uniform_candidate_sampler",
    "`num_sampled` equally likely classes below `range_max`, distinct if `unique`.",
)
log_uniform_candidate_sampler = _over_a_range(
    LogUniformSampler,
    "log_uniform_candidate_sampler",
    "Samples class k in proportion to log((k + 2) / (k + 1)), which suits words sorted by count.",
)
learned_unigram_candidate_sampler = _over_a_range(
    LearnedUnigramSampler,
    "learned_unigram_candidate_sampler",
    "Samples a class in proportion to one more than the times it has been among `true_classes`.",
)


def fixed_unigram_candidate_sampler(
    true_classes: Any,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    vocab_file: str = "",
    distortion: float = 1.0,
    num_reserved_ids: int = 0,
    num_shards: int = 1,
    shard: int = 0,
    unigrams: Sequence[float] = (),
    seed: int | None = None,
    name: str | None = None,
) -> Candidates:
    """Samples classes in proportion to their counts, raised to the power `distortion`.

    The counts are `unigrams`, or the last comma-separated field of each line of `vocab_file`.
    They follow `num_reserved_ids` classes that are never drawn. Of all these classes, `shard`
    keeps every `num_shards`-th, and numbers them from zero.
    """
    if not 0 <= shard < num_shards:
        raise ValueError(f"shard must be in [0, num_shards), but is {shard} of {num_shards}.")
    return _candidates(
        FixedUnigramSampler,
        true_classes,
        seed,
        name,
        num_true=num_true,
        num_sampled=num_sampled,
        unique=unique,
        range_max=range_max,
        vocab_file=vocab_file and files.as_path(vocab_file),
        distortion=distortion,
        num_reserved_ids=num_reserved_ids,
        num_shards=num_shards,
        shard=shard,
        unigrams=unigrams,
    )


def all_candidate_sampler(
    true_classes: Any,
    num_true: int,
    num_sampled: int,
    unique: bool,
    seed: int | None = None,
    name: str | None = None,
) -> Candidates:
    """Every class below `num_sampled`, each expected once, which makes a sampled loss exact."""
    sizes = {"num_true": num_true, "num_sampled": num_sampled}
    return _candidates(AllSampler, true_classes, seed, name, unique=unique, **sizes)


class AccidentalHits(NamedTuple):
    indices: Tensor
    ids: Tensor
    weights: Tensor


ComputeAccidentalHits = Op(
    "ComputeAccidentalHits(true_classes: int64, sampled_candidates: int64, *, num_true: int,"
    f" {SEED_ATTRS}) -> indices: int32, ids: int64, weights: float32",
    host=True,
).no_gradient()


@ComputeAccidentalHits.shape
def _hits_shape(true_classes: Fact, sampled: Fact, *, num_true: int) -> list[Dims]:
    _check_labels(true_classes, num_true)
    dims.with_rank(sampled.dims, 1)
    return [(None,)] * 3


@ComputeAccidentalHits.numpy
def _hits(xp: Namespace, true_classes: Array, sampled: Array) -> tuple[Array, Array, Array]:
    rows, columns = np.nonzero(np.isin(true_classes, sampled))
    order = np.argsort(sampled, stable=True)
    last = np.searchsorted(sampled[order], true_classes[rows, columns], "right") - 1
    return rows, order[last], np.full(len(rows), np.finfo(np.float32).min)


def compute_accidental_hits(
    true_classes: Any,
    sampled_candidates: Any,
    num_true: int,
    seed: int | None = None,
    name: str | None = None,
) -> AccidentalHits:
    """For each true class that was sampled too: its row, its place in the sample, and -FLT_MAX.

    The length depends on the data, so this runs on the host. The sampled losses do without it.
    """
    attrs = {"num_true": num_true, **seed_attrs(seed)}
    return AccidentalHits(
        *ComputeAccidentalHits(true_classes, sampled_candidates, **attrs, name=name)
    )
