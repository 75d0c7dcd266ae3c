"""The two custom ops of the word2vec tutorial, which came with 0.x."""

import threading
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from headrace.base import dtypes
from headrace.base.gfile import GFile
from headrace.graph import (
    Operation,
    Tensor,
    control_dependencies,
    convert_to_tensor,
    get_default_graph,
    name_scope,
)
from headrace.ops import array, basics, control, math, random
from headrace.ops.python_call import py_func

_SENTENCE_LENGTH = 1000


class _Pairs:
    """An endless source of a word and one near it."""

    def __init__(self, corpus: Any, keep_chances: Any, window_size: int) -> None:
        self._corpus, self._keep_chances, self._window_size = corpus, keep_chances, window_size
        self._random = np.random.default_rng(get_default_graph().seed)
        self._waiting = np.zeros((0, 2), np.int32)
        self._words_read = 0
        self._lock = threading.Lock()

    def progress(self) -> tuple[Any, Any]:
        return np.int32(self._words_read // len(self._corpus)), np.int64(self._words_read)

    def take(self, count: int) -> tuple[Any, Any]:
        with self._lock:
            while len(self._waiting) < count:
                self._waiting = np.concatenate([self._waiting, self._next_sentence()])
            batch, self._waiting = self._waiting[:count], self._waiting[count:]
        return batch[:, 0], batch[:, 1]

    def _next_sentence(self) -> Any:
        words = self._corpus.take(np.arange(_SENTENCE_LENGTH) + self._words_read, mode="wrap")
        self._words_read += _SENTENCE_LENGTH
        words = words[self._random.random(len(words)) < self._keep_chances[words]]
        offsets = np.delete(np.arange(-self._window_size, self._window_size + 1), self._window_size)
        reaches = self._random.integers(self._window_size, size=(len(words), 1)) + 1
        near = np.arange(len(words))[:, None] + offsets
        rows, columns = np.nonzero((abs(offsets) <= reaches) & (near >= 0) & (near < len(words)))
        return np.stack([words[rows], words[near[rows, columns]]], 1)


def skipgram(
    filename: str,
    batch_size: int,
    window_size: int = 5,
    min_count: int = 5,
    subsample: float = 1e-3,
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """The words, their counts, the words in an epoch, the epoch, the words read, and a batch."""
    with GFile(filename, "rb") as file:
        text = file.read().split()
    if window_size < 1 or len(text) < 10 * window_size:
        raise ValueError(
            f"{filename} has {len(text)} words, too few for a window of {window_size}."
        )
    common = [(word, count) for word, count in Counter(text).most_common() if count >= min_count]
    ids = {word: index for index, (word, _) in enumerate(common, 1)}
    corpus = np.array([ids.get(word, 0) for word in text], np.int32)
    counts = np.bincount(corpus, minlength=len(ids) + 1).astype(np.int32)
    excess = np.maximum(counts, 1) / (subsample * len(text)) if subsample > 0 else 0 * counts + 1
    pairs = _Pairs(corpus, (np.sqrt(excess) + 1) / excess, window_size)
    with name_scope(name, "Skipgram"):
        batch = py_func(lambda: pairs.take(batch_size), [], [dtypes.int32] * 2)
        progress = py_func(pairs.progress, [], [dtypes.int32, dtypes.int64])
        for tensor, shape in zip([*batch, *progress], [[batch_size]] * 2 + [[]] * 2, strict=True):
            tensor.set_shape(shape)
        facts = map(convert_to_tensor, ([b"UNK", *ids], counts, np.int64(len(text))))
        return *facts, *progress, *batch


def neg_train(
    w_in: Any,
    w_out: Any,
    examples: Any,
    labels: Any,
    lr: Any,
    vocab_count: Sequence[int],
    num_negative_samples: int,
    name: str | None = None,
) -> Operation:
    """A step of negative sampling. Each pair sees the updates of those before it."""
    with name_scope(name, "NegTrain", [w_in, w_out, examples, labels]) as scope:
        labels = convert_to_tensor(labels, dtypes.int32)[:, None]
        weights = np.cumsum(np.asarray(vocab_count, np.float64) ** 0.75)
        shape: list[Any] = [array.shape(labels)[0], num_negative_samples]
        draws = random.random_uniform([1, shape[0] * shape[1]], 0, weights[-1], dtypes.float64)
        negatives = array.reshape(array.searchsorted(weights[None], draws, "right"), shape)
        targets = array.concat([labels, negatives], 1)
        wanted = np.eye(1, num_negative_samples + 1, dtype=np.float32)[0]
        counts = array.concat([math.equal(labels, labels), math.not_equal(negatives, labels)], 1)
        rates, examples = lr * math.cast(counts, dtypes.float32), convert_to_tensor(examples)

        # Summed over a batch, the steps of a frequent word would overshoot.
        def train_pair(index: Tensor) -> Tensor:
            word, others = (array.gather(x, [index]) for x in (examples, targets))
            inputs, outputs = array.gather(w_in, word)[:, None], array.gather(w_out, others)
            errors = wanted - math.sigmoid(math.reduce_sum(inputs * outputs, 2))
            steps = (array.gather(rates, [index]) * errors)[:, :, None]
            updates = [
                array.scatter_add(w_in, word, math.reduce_sum(steps * outputs, 1)),
                array.scatter_add(w_out, others, steps * inputs),
            ]
            with control_dependencies(updates):
                return index + 1

        done = control.while_loop(lambda index: index < shape[0], train_pair, [0], None, 1)
        return basics.group(done, name=scope)
