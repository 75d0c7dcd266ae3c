"""A generated program: its statements, and the feeds of each of its runs."""

import re
from collections import namedtuple

import numpy as np

#: `shape` holds numbers, and the text of an int32 scalar for each size that varies between runs.
#: An `exact` value has not been rounded, so a comparison or a kink may be applied to it. `error`
#: is the tolerance of the coarsest type that it came through. `sources` names its ancestors.
Value = namedtuple("Value", "name dtype shape exact error sources")
Value.__format__ = lambda self, spec: self.name

#: The placeholders `n` and `m` hold the sizes that the last run changes.
SIZES = ("n", "m")

_NAME = re.compile(r"\b(?:[a-z]\d+|n|m)\b")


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
        """The same feeds twice, then other values, then other shapes."""
        random = np.random.RandomState(self.seed)
        sizes = random.randint(1, 5, 2)
        other_sizes = (sizes + random.randint(1, 3, 2) - 1) % 5 + 1
        if random.rand() < 0.25:
            other_sizes[random.randint(2)] = 0
        first = self._draw(random, sizes)
        return [first, first, self._draw(random, sizes), self._draw(random, other_sizes)]

    def _draw(self, random, sizes):
        feeds = {name: np.int32(size) for name, size in zip(SIZES, sizes)}
        for name in self.placeholders:
            value = self.values[name]
            shape = [feeds.get(size, size) for size in value.shape]
            feeds[name] = draw(random, value.dtype, shape)
        return feeds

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


def draw(random, dtype, shape):
    """Small whole numbers and quarters, so that sums are exact and ties are common."""
    numbers = np.asarray(random.randint(-8, 9, shape))
    if dtype == "string":
        words = np.array([b"", b"a", b"b a", b"12", b"Ab,c", b" -3.5"], object)
        return np.asarray(words[numbers % len(words)], object)
    if dtype == "bool":
        return np.asarray(numbers > 0)
    if "complex" in dtype:
        numbers = numbers + 1j * random.randint(-8, 9, shape)
    if "int" in dtype:
        return np.asarray(abs(numbers) if dtype[0] == "u" else numbers, dtype)
    return np.asarray(numbers / 4, dtype)
