"""Endless sources, and choosing among datasets or classes at random."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from headrace.base import dtypes
from headrace.graph import Tensor, convert_to_tensor, is_tensor
from headrace.graph.specs import are_compatible
from headrace.lib.data import arguments
from headrace.lib.data.dataset import Dataset, Function, build
from headrace.lib.data.experimental.transformations import Transformation, scan
from headrace.lib.data.functions import SCALAR_INT64
from headrace.lib.data.ops import sequences, sources
from headrace.lib.data.structure import common_spec
from headrace.ops import array, math
from headrace.ops.random import distributions


def Counter(start: Any = 0, step: Any = 1, dtype: Any = dtypes.int64) -> Dataset:
    """`start`, `start + step`, and so on without end."""
    first, stride = convert_to_tensor(start, dtype, "start"), convert_to_tensor(step, dtype, "step")
    indices = Dataset.range(2**63 - 1).repeat()
    return indices.map(lambda index: first + math.cast(index, dtype) * stride)


class RandomDataset(Dataset):
    """Endless random int64 numbers below 2**32."""

    def __init__(self, seed: Any = None) -> None:
        self._become(build(sources.RandomDataset, arguments.seeds(seed), SCALAR_INT64))


def choose_from_datasets(datasets: Sequence[Dataset], choice_dataset: Dataset) -> Dataset:
    """For each index in `choice_dataset`, the next element of that dataset, if it has one."""
    if not are_compatible(choice_dataset.element_spec, SCALAR_INT64):
        raise TypeError("`choice_dataset` must be a dataset of scalar `tf.int64` tensors.")
    if not datasets:
        raise ValueError("`datasets` must hold at least one dataset.")
    spec = common_spec(datasets, "All datasets must have the same type and class, but have the")
    return build(sequences.DirectedInterleaveDataset, [choice_dataset, list(datasets)], spec)


def sample_from_datasets(
    datasets: Sequence[Dataset], weights: Any = None, seed: Any = None
) -> Dataset:
    """Each element comes from a dataset drawn by `weights`: a vector, or a dataset of vectors."""

    def choice(chances: Any, pair: Tensor) -> Tensor:
        logits = array.expand_dims(math.log(chances), 0)
        return array.reshape(distributions.stateless_multinomial(logits, 1, pair), [])

    seeds = RandomDataset(seed).batch(2)
    if isinstance(weights, Dataset):
        return choose_from_datasets(datasets, Dataset.zip((weights, seeds)).map(choice))
    weights = convert_to_tensor(
        [1.0] * len(datasets) if weights is None else weights, name="weights"
    )
    if weights.dtype.base_dtype not in (dtypes.float32, dtypes.float64):
        raise TypeError(
            "`weights` must be convertible to a tensor of `tf.float32` or `tf.float64`."
        )
    if not weights.shape.is_compatible_with([len(datasets)]):
        raise ValueError("`weights` must be a vector of length `len(datasets)`.")
    return choose_from_datasets(datasets, seeds.map(lambda pair: choice(weights, pair)))


def rejection_resample(
    class_func: Function, target_dist: Any, initial_dist: Any = None, seed: Any = None
) -> Transformation:
    """Pairs of a class and an element, with some dropped so that classes follow `target_dist`.

    Without `initial_dist`, the classes' shares in the input are estimated as it is read.
    """

    def apply(dataset: Dataset) -> Dataset:
        target = _as_float32(target_dist)
        labelled = dataset.map(
            lambda *parts: (
                class_func(*parts),
                parts if type(dataset.element_spec) is tuple else parts[0],
            )
        )

        def counted(counts: Tensor, pair: Any) -> Any:
            counts += array.one_hot(pair[0], array.size(target), dtype=dtypes.float64)
            return counts, (pair, math.cast(counts / math.reduce_sum(counts), dtypes.float32))

        if initial_dist is None:
            prior = (
                array.ones_like(target, dtypes.float64) * 10
            )  # so that early shares are not wild
            with_shares = labelled.apply(scan(prior, counted))
        else:
            with_shares = labelled.map(lambda *pair: (pair, _as_float32(initial_dist)))

        def is_kept(item: Any, word: Tensor) -> Tensor:
            (label, _), shares = item
            ratios = math.div_no_nan(target, shares)
            chance = array.gather(ratios, label) / math.reduce_max(ratios)
            return math.cast(word, dtypes.float64) / 2**32 < math.cast(chance, dtypes.float64)

        kept = Dataset.zip((with_shares, RandomDataset(seed))).filter(is_kept)
        return kept.map(lambda item, word: item[0])

    return apply


def _as_float32(values: Any) -> Tensor:
    if is_tensor(values):
        return math.cast(values, dtypes.float32)
    return convert_to_tensor(values, dtypes.float32)
