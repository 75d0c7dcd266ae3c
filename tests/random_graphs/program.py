"""A generated program: its statements, and the feeds of each of its runs."""

import re
from collections import namedtuple

import numpy as np

#: `shape` holds numbers, and the text of an int32 scalar for each size that varies between runs.
#: An `exact` value has the same bits wherever it is computed, so a comparison or a kink may be
#: applied to it. `error` is the tolerance of the coarsest type that it came through. `sources`
#: names its ancestors.
Value = namedtuple("Value", "name dtype shape exact error sources")
Value.__format__ = lambda self, spec: self.name

#: The placeholders `n` and `m` hold the sizes that later runs change.
SIZES = ("n", "m")
#: The placeholder `k` is 0, except on one run, where it puts what it indexes out of range.
STRAY = "k"

#: `kind` is one of the three below. Only tame runs are followed by the update.
Feed = namedtuple("Feed", "kind arrays")
TAME, EXTREME, NOT_FINITE = "tame", "extreme", "not finite"

_NAME = re.compile(r"\b(?:[a-z]\d+|n|m|k)\b")


def names_in(text):
    return set(_NAME.findall(text))


class Program:
    def __init__(self, seed, statements, values, placeholders, fetches, update):
        self.seed = seed
        #: The source of each statement, by the name that it defines.
        self.statements = statements
        self.values, self.placeholders = values, placeholders
        self.fetches, self.update = fetches, update

    def feeds(self):
        """Three or more runs with each of two sets of shapes, since a tape is used on the third."""
        random = np.random.RandomState(self.seed)
        sizes = random.randint(1, 5, 2)
        other_sizes = (sizes + random.randint(1, 3, 2) - 1) % 5 + 1
        if random.rand() < 0.25:
            other_sizes[random.randint(2)] = 0
        first = self._draw(random, sizes, TAME)
        stray = Feed(TAME, {**first.arrays, STRAY: np.int32(random.choice([-7, 1, 7]))})
        later = [(sizes, TAME), (sizes, EXTREME), (sizes, NOT_FINITE)]
        later += [(other_sizes, kind) for kind in (TAME, NOT_FINITE, EXTREME, TAME)]
        return [first, first, stray, *[self._draw(random, *each) for each in later]]

    def _draw(self, random, sizes, kind):
        arrays = {name: np.int32(size) for name, size in zip((*SIZES, STRAY), (*sizes, 0))}
        latest = {}
        for name in self.placeholders:
            value = self.values[name]
            shape = tuple(arrays.get(size, size) for size in value.shape)
            if kind == TAME or (value.dtype, shape) not in latest or random.rand() < 0.5:
                latest[value.dtype, shape] = draw(random, value.dtype, shape, kind)
            arrays[name] = latest[value.dtype, shape]
        return Feed(kind, arrays)

    def users_of(self, name):
        """The later statements that need this one."""
        users = {name}
        for each, text in self.statements.items():
            if users & names_in(text):
                users.add(each)
        return users - {name}

    def needed_for(self, name):
        """The source of a statement and of all that it uses."""
        needed = {name}
        for each in reversed(list(self.statements)):
            if each in needed:
                needed |= names_in(self.statements[each])
        return "\n".join(text for each, text in self.statements.items() if each in needed)


def draw(random, dtype, shape, kind=TAME):
    """Small whole numbers and quarters, so that sums are exact and ties are common.

    Unless they are tame, some or all give way to values at the edges of the type.
    """
    numbers = np.asarray(random.randint(-8, 9, shape))
    if dtype == "string":
        words = np.array([b"", b"a", b"b a", b"12", b"Ab,c", b" -3.5"], object)
        return np.asarray(words[numbers % len(words)], object)
    if dtype == "bool":
        return np.asarray(numbers > 0)
    if "complex" in dtype:
        return np.asarray((numbers + 1j * random.randint(-8, 9, shape)) / 4, dtype)
    if "int" in dtype:
        numbers = np.asarray(abs(numbers) if dtype[0] == "u" else numbers, dtype)
    else:
        numbers = np.asarray(numbers / 4, dtype)
    if kind == TAME:
        return numbers
    edges = _edges(dtype, kind)
    if random.rand() < 0.2:
        return np.full(shape, random.choice(edges), dtype)
    is_replaced = random.random_sample(shape) < random.choice([0.1, 0.5])
    return np.asarray(np.where(is_replaced, random.choice(edges, shape), numbers), dtype)


def _edges(dtype, kind):
    if "int" in dtype:
        half = np.iinfo(dtype).max // 2
        return np.array([0, 1, 64, 70, half, half + 1, 0 if dtype[0] == "u" else -half], dtype)
    facts = np.finfo(dtype)
    if kind == NOT_FINITE:
        return np.array([np.nan, np.nan, np.inf, -np.inf, 0], dtype)
    # The square of a huge one overflows, and that of a tiny one is denormal. No sum overflows.
    huge, tiny = float(facts.max) ** 0.75, float(facts.tiny) ** 0.52
    sizes = [0, 0, 1, 1, 0.1, 41, 1 - facts.epsneg, huge, tiny, facts.tiny / 4]
    return np.array([*sizes, -0.0, -1, -30, -huge, -tiny], dtype)
