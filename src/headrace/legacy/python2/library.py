"""The functions of Python 2's standard library that differ from Python 3's of the same name."""

import codecs
import csv
import hashlib
import io
import math
import pickle
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any


def _binary(file: Any) -> Any:
    """Pickles were kept in files opened with "r" and "w"."""
    if isinstance(file, io.TextIOWrapper):
        file.flush()
        return file.buffer
    return file


def load(file: Any, **options: Any) -> Any:
    # latin1 gives every old string as text, and lets NumPy recover the bytes of an array.
    return pickle.load(_binary(file), **{"encoding": "latin1", **options})


def loads(data: Any, **options: Any) -> Any:
    data = data.encode(errors="surrogateescape") if isinstance(data, str) else data
    return load(io.BytesIO(data), **options)


def dump(obj: Any, file: Any, protocol: int | None = None) -> None:
    pickle.dump(obj, _binary(file), protocol)


def _text_lines(lines: Iterable[Any]) -> Iterator[str]:
    """CSV files were opened with "rb"."""
    for line in lines:
        yield line.decode(errors="surrogateescape") if isinstance(line, bytes) else line


def csv_reader(lines: Iterable[Any], *args: Any, **kwargs: Any) -> Any:
    return csv.reader(_text_lines(lines), *args, **kwargs)


class DictReader(csv.DictReader):
    def __init__(self, f: Iterable[Any], *args: Any, **kwargs: Any) -> None:
        super().__init__(_text_lines(f), *args, **kwargs)


def _hashing(name: str) -> Callable[..., Any]:
    return lambda data=b"": hashlib.new(name, data.encode() if isinstance(data, str) else data)


md5, sha1, sha256 = map(_hashing, ("md5", "sha1", "sha256"))


def ceil(x: Any) -> float:
    return float(math.ceil(x)) if math.isfinite(x) else float(x)


def floor(x: Any) -> float:
    return float(math.floor(x)) if math.isfinite(x) else float(x)


class Random(random.Random):
    """Makes the choices that Python 2 made from the same seed, such as a split of the data."""

    def _randbelow(self, count: int) -> int:
        if count < 2**53:
            return int(self.random() * count)
        return self.getrandbits(count.bit_length() + 64) % count

    def randrange(self, *bounds: Any, **named: Any) -> int:
        whole = (int(x) if isinstance(x, float) and x.is_integer() else x for x in bounds)
        return super().randrange(*whole, **named)

    def sample(self, population: Any, k: int) -> list[Any]:  # type: ignore[override]
        is_indexed = isinstance(population, Sequence)
        return super().sample(population if is_indexed else tuple(population), k)

    def shuffle(self, x: Any, random: Callable[[], float] | None = None) -> None:
        draw = random or self.random
        for last in range(len(x) - 1, 0, -1):
            other = int(draw() * (last + 1))
            x[last], x[other] = x[other], x[last]


class _SharedRandom(Random):
    """Draws from the generator that `random.seed` seeds."""

    _randbelow = Random._randbelow  # or Python picks another, for a class with its own `random`
    getrandbits = staticmethod(random.getrandbits)
    random = staticmethod(random.random)


choice, randint, randrange, sample, shuffle = (
    getattr(_SharedRandom(), name)
    for name in ("choice", "randint", "randrange", "sample", "shuffle")
)


def join(words: Iterable[str], sep: str = " ") -> str:
    return sep.join(words)


def setdefaultencoding(name: str) -> None:
    if codecs.lookup(name).name not in ("utf-8", "ascii"):
        raise ValueError(f"sys.setdefaultencoding({name!r}): under Python 3 it is always UTF-8.")


class StringIO(io.BytesIO):
    """A buffer that gives back what it was given: text, or bytes once it has seen any."""

    def __init__(self, initial: str | bytes = "") -> None:
        self._is_text = isinstance(initial, str)
        super().__init__(initial.encode() if isinstance(initial, str) else initial)

    def _given(self, data: bytes) -> Any:
        return data.decode(errors="surrogateescape") if self._is_text else data

    def write(self, data: Any) -> int:
        self._is_text &= isinstance(data, str)
        return super().write(data.encode() if isinstance(data, str) else data)

    def writelines(self, lines: Iterable[Any]) -> None:
        for line in lines:
            self.write(line)

    def getvalue(self) -> Any:
        return self._given(super().getvalue())

    def read(self, size: int | None = -1) -> Any:
        return self._given(super().read(size))

    def readline(self, size: int | None = -1) -> Any:
        return self._given(super().readline(size))

    def readlines(self, hint: int | None = -1) -> list[Any]:
        return [self._given(line) for line in super().readlines(hint)]

    def __next__(self) -> Any:
        return self._given(super().__next__())
