"""Turning words and categories into ids.

Saved processors are pickles, and programs read their fields, so those have TensorFlow's names.
"""

from __future__ import annotations

import collections
import io
import itertools
import math
import pickle
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self

import numpy as np

from headrace.base import files
from headrace.base.compat import as_bytes

__all__ = [
    "ByteProcessor", "CategoricalProcessor", "CategoricalVocabulary", "VocabularyProcessor",
    "tokenizer",
]  # fmt: skip

#: An acronym, a capitalised part of a CamelCase word, or any other word.
TOKENIZER_RE = re.compile(r"[A-Z]{2,}(?![a-z])|[A-Z][a-z]+(?=[A-Z])|['\w-]+")


def tokenizer(iterator: Iterable[str]) -> Iterator[list[str]]:
    """The words of each document."""
    for document in iterator:
        yield TOKENIZER_RE.findall(document)


class CategoricalVocabulary:
    """Ids for categories, from 1 up. 0 stands for all that is unknown once it is frozen."""

    def __init__(self, unknown_token: Any = "<UNK>", support_reverse: bool = True) -> None:
        self._unknown_token, self._support_reverse = unknown_token, support_reverse
        self._freq: dict[Any, int] = collections.defaultdict(int)
        self._freeze = False
        self._number([])

    def _number(self, categories: list[Any]) -> None:
        self._reverse_mapping = [self._unknown_token, *categories]
        self._mapping = {category: index for index, category in enumerate(self._reverse_mapping)}

    def __len__(self) -> int:
        return len(self._mapping)

    def freeze(self, freeze: bool = True) -> None:
        self._freeze = freeze

    def get(self, category: Any) -> int:
        """Its id, which is a new one for a new category unless the vocabulary is frozen."""
        if category not in self._mapping and not self._freeze:
            self._mapping[category] = len(self._mapping)
            if self._support_reverse:
                self._reverse_mapping.append(category)
        return self._mapping.get(category, 0)

    def add(self, category: Any, count: int = 1) -> None:
        if self.get(category):
            self._freq[category] += count

    def trim(self, min_frequency: int, max_frequency: int = -1) -> None:
        """Keep what is counted more than `min_frequency` times, numbered from the commonest."""
        counted = sorted(self._freq.items(), key=lambda p: (-p[1], isinstance(p[0], str), p[0]))
        limit = max_frequency if max_frequency > 0 else math.inf
        kept = {category: n for category, n in counted if min_frequency < n < limit}
        self._freq = collections.defaultdict(int, kept)
        self._number(list(kept))

    def reverse(self, class_id: int) -> Any:
        if not self._support_reverse:
            raise ValueError("This vocabulary wasn't initialized with support_reverse=True.")
        return self._reverse_mapping[class_id]


class _Unpickler(pickle.Unpickler):
    """Finds these classes here, whether TensorFlow or Headrace saved them."""

    def find_class(self, module: str, name: str) -> Any:
        is_ours = module.startswith(("tensorflow.", "headrace.")) and name in __all__
        return globals()[name] if is_ours else super().find_class(module, name)


class VocabularyProcessor:
    """Turns each document into `max_document_length` word ids, cut short or padded with 0."""

    def __init__(
        self,
        max_document_length: int,
        min_frequency: int = 0,
        vocabulary: CategoricalVocabulary | None = None,
        tokenizer_fn: Callable[[Iterable[Any]], Iterable[Iterable[Any]]] | None = None,
    ) -> None:
        self.max_document_length, self.min_frequency = max_document_length, min_frequency
        self.vocabulary_ = CategoricalVocabulary() if vocabulary is None else vocabulary
        self._tokenizer = tokenizer_fn or tokenizer

    def fit(self, raw_documents: Iterable[Any], unused_y: Any = None) -> Self:
        """Learn the vocabulary, and freeze it."""
        for word in itertools.chain.from_iterable(self._tokenizer(raw_documents)):
            self.vocabulary_.add(word)
        if self.min_frequency > 0:
            self.vocabulary_.trim(self.min_frequency)
        self.vocabulary_.freeze()
        return self

    def fit_transform(self, raw_documents: Iterable[Any], unused_y: Any = None) -> Iterator[Any]:
        documents = _rereadable(raw_documents)
        return self.fit(documents).transform(documents)

    def transform(self, raw_documents: Iterable[Any]) -> Iterator[np.ndarray]:
        for words in self._tokenizer(raw_documents):
            kept = itertools.islice(words, self.max_document_length)
            ids = np.zeros(self.max_document_length, np.int64)
            known = [self.vocabulary_.get(word) for word in kept]
            ids[: len(known)] = known
            yield ids

    def reverse(self, documents: Iterable[Iterable[int]]) -> Iterator[str]:
        for ids in documents:
            yield " ".join(map(self.vocabulary_.reverse, ids))

    def save(self, filename: files.AnyPath) -> None:
        with files.replacing(filename) as stream:
            stream.write(pickle.dumps(self))

    @classmethod
    def restore(cls, filename: files.AnyPath) -> Any:
        """A saved processor. The file is a pickle, which can run code: load only your own."""
        return _Unpickler(io.BytesIO(files.read_bytes(filename)), encoding="utf-8").load()


def _rereadable(items: Iterable[Any]) -> Iterable[Any]:
    return list(items) if isinstance(items, Iterator) else items


class ByteProcessor:
    """Turns each document into its first `max_document_length` bytes of UTF-8, padded with 0."""

    def __init__(self, max_document_length: int) -> None:
        self.max_document_length = max_document_length

    def fit(self, x: Any) -> None:
        """There is nothing to learn."""

    def fit_transform(self, x: Iterable[Any]) -> Iterator[np.ndarray]:
        return self.transform(x)

    def transform(self, x: Iterable[Any]) -> Iterator[np.ndarray]:
        length = self.max_document_length
        for document in x:
            yield np.frombuffer(
                bytearray(as_bytes(document)[:length].ljust(length, b"\0")), np.uint8
            )

    def reverse(self, x: Iterable[Any]) -> Iterator[str]:
        for row in x:
            yield np.asarray(row, np.uint8).tobytes().rstrip(b"\0").decode(errors="ignore")


class CategoricalProcessor:
    """Turns rows of categories into ids, by a vocabulary for each column or a shared one.

    NaN and None are missing values, and become 0.
    """

    def __init__(
        self, min_frequency: int = 0, share: bool = False, vocabularies: Any = None
    ) -> None:
        self.min_frequency, self.share, self.vocabularies_ = min_frequency, share, vocabularies

    def freeze(self, freeze: bool = True) -> None:
        for vocabulary in self.vocabularies_:
            vocabulary.freeze(freeze)

    def fit(self, x: Iterable[Any], unused_y: Any = None) -> Self:
        for row in x:
            if self.vocabularies_ is None:
                shared = CategoricalVocabulary()
                self.vocabularies_ = [
                    shared if self.share else CategoricalVocabulary() for _ in row
                ]
            for vocabulary, value in zip(self.vocabularies_, row, strict=True):
                if not _is_missing(value):
                    vocabulary.add(value)
        for vocabulary in self.vocabularies_ if self.min_frequency > 0 else ():
            vocabulary.trim(self.min_frequency)
        self.freeze()
        return self

    def fit_transform(self, x: Iterable[Any], unused_y: Any = None) -> Iterator[np.ndarray]:
        rows = _rereadable(x)
        return self.fit(rows).transform(rows)

    def transform(self, x: Iterable[Any]) -> Iterator[np.ndarray]:
        self.freeze()
        for row in x:
            pairs = zip(self.vocabularies_, row, strict=True)
            yield np.array([0 if _is_missing(v) else known.get(v) for known, v in pairs], np.int64)


def _is_missing(value: Any) -> bool:
    return value is None or (isinstance(value, float | np.floating) and math.isnan(value))
