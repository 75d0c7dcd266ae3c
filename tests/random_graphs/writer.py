"""Writes a program line by line, knowing the type and shape of each value in scope."""

import contextlib
import itertools
import random

import numpy as np

from random_graphs.program import SIZES, STRAY, Program, Value, draw, names_in

FLOATS = ("float32",) * 8 + ("float64",) * 3 + ("float16",)
WIDE_FLOATS = ("float32", "float32", "float64")
COMPLEXES = ("complex64", "complex128")
INDICES = ("int32", "int32", "int64")
INTEGERS = INDICES * 2 + ("uint8", "int8", "int16")
INEXACT = FLOATS + COMPLEXES
REALS = FLOATS + INDICES
NUMBERS = INEXACT + INTEGERS[3:]
ANY = (*NUMBERS, "bool", "string")

_TOLERANCES = {
    "float16": 4e-2,
    **dict.fromkeys(["float32", "complex64"], 3e-4),
    **dict.fromkeys(["float64", "complex128"], 1e-8),
}
_MAX_RANK = 5
_MAX_ELEMENTS = 600
_RULES = []


def rule(weight=1):
    """Registers `function(writer)`. Its `weight` is how often it is chosen."""

    def register(function):
        _RULES.extend([function] * weight)
        return function

    return register


def listed(items):
    return f"[{', '.join(map(format, items))}]"


def is_fixed(*sizes):
    return all(isinstance(size, int) for size in sizes)


class Writer:
    def __init__(self, seed):
        self.gradients = set()
        self.seed, self.random = seed, random.Random(seed)
        self.statements = {n: f"{n} = tf.placeholder(tf.int32, [])" for n in (*SIZES, STRAY)}
        self.values, self.placeholders, self.update = {}, [], None
        #: The variables that an update may change. Their values count as rounded.
        self.trainable = []
        #: The values that later lines may use, for the program and each open function.
        self.scopes = [[]]
        self._pending, self._counter = [], itertools.count(1)

    def program(self):
        fetches = [name for name in self.statements if name in self.values and name[0] == "v"]
        if self.chance(0.4):  # what is not fetched may be pruned or fused
            fetches = [name for name in fetches[:-3] if self.chance(0.2)] + fetches[-3:]
        return Program(
            self.seed, self.statements, self.values, self.placeholders, fetches, self.update
        )

    def step(self):
        self.random.choice(_RULES)(self)

    # Choices

    def one_of(self, *choices):
        return self.random.choice(choices)

    def between(self, low, high):
        return self.random.randint(low, high)

    def chance(self, probability=0.5):
        return self.random.random() < probability

    def size(self):
        return 0 if self.chance(0.015) else self.one_of(1, 2, 2, 3, 3, 4, 5, "n", "n", "m")

    def axis(self, rank):
        return self.between(-rank, rank - 1)

    def recent(self, candidates):
        return candidates[-1 - min(int(self.random.expovariate(0.6)), len(candidates) - 1)]

    # Inputs of a new line

    def visible(self):
        return [value for scope in self.scopes for value in scope]

    def pick(self, dtypes=ANY, ranks=range(5), exact=False):
        """A value of one of these types and ranks, and usually a recent one."""
        fitting = [x for x in self.visible() if x.dtype in dtypes and len(x.shape) in ranks]
        if not fitting or self.chance(0.12):
            rank = min(self.one_of(*ranks), self.one_of(*ranks[1:], ranks[0]) + 1)
            return self.source(self.one_of(*dtypes), [self.size() for _ in range(rank)], exact)
        chosen = self.recent(fitting)
        if exact and not chosen.exact:
            return self.source(chosen.dtype, chosen.shape, exact)
        return chosen

    def shaped(self, dtype, shape, exact=False):
        """A value of just this type and shape."""
        fitting = [
            x
            for x in self.visible()
            if (x.dtype, x.shape) == (dtype, tuple(shape)) and (x.exact or not exact)
        ]
        if fitting and self.chance(0.6):
            return self.random.choice(fitting)
        return self.source(dtype, shape, exact)

    def broadcasting(self, x, exact=False):
        """A value that broadcasts with `x`, and the shape of the result."""
        shape = [1 if self.chance(0.2) else size for size in x.shape]
        shape = [self.size() if size == 1 else other for size, other in zip(x.shape, shape)]
        result = [other if size == 1 else size for size, other in zip(x.shape, shape)]
        if self.chance(0.3):
            dropped = self.between(0, len(shape))
            shape, result = shape[dropped:], [*x.shape[:dropped], *result[dropped:]]
        elif self.chance(0.1):
            extra = self.size()
            shape, result = [extra, *shape], [extra, *result]
        return self.shaped(x.dtype, shape, exact), result

    def indices(self, limit, shape, dtype=None):
        """Whole numbers below `limit`."""
        x = self.shaped(dtype or self.one_of(*INDICES), shape)
        limit = (
            max(limit, 1) if is_fixed(limit) else f"tf.cast(tf.maximum({limit}, 1), '{x.dtype}')"
        )
        return self.add(f"{x} % {limit}", x.dtype, shape)

    def hidden(self, numbers):
        """An axis or a shape: usually a literal, and sometimes known only to the run."""
        if self.chance(0.85) or numbers == []:
            return listed(numbers) if isinstance(numbers, list) else str(numbers)
        return f"({listed(numbers) if isinstance(numbers, list) else numbers} + n * 0)"

    def source(self, dtype, shape, exact=False):
        """A new placeholder, constant or variable."""
        if not all(is_fixed(size) or size in SIZES for size in shape):
            return self._pattern(dtype, shape)
        if is_fixed(*shape) and self.chance(0.3):
            if dtype in WIDE_FLOATS and not exact and self.chance(0.7):
                return self.variable(dtype, shape)
            return self.declare("c", self.literal(dtype, shape), dtype, shape)
        static = [size if is_fixed(size) and self.chance(0.9) else None for size in shape]
        static = None if self.chance(0.04) else static
        value = self.declare("x", f"tf.placeholder(tf.{dtype}, {static})", dtype, shape)
        self.placeholders.append(value.name)
        return value

    def literal(self, dtype, shape):
        array = draw(np.random.RandomState(self.between(0, 2**30)), dtype, shape)
        return f"tf.constant({array.ravel().tolist()}, tf.{dtype}, {list(shape)})"

    def variable(self, dtype, shape):
        text = f"tf.Variable({self.literal(dtype, shape)}, use_resource={self.chance()})"
        self.trainable.append(self.declare("w", text, dtype, shape, exact=False))
        return self.trainable[-1]

    def _pattern(self, dtype, shape):
        count = f"tf.range(tf.reduce_prod({listed(shape)}))"
        numbers = f"tf.reshape({count} * {self.between(2, 5)} % 7 - 3, {listed(shape)})"
        text = f"tf.as_string({numbers})" if dtype == "string" else f"tf.cast({numbers}, '{dtype}')"
        return self.add(text, dtype, shape)

    # New lines

    def name(self, prefix="v"):
        return f"{prefix}{next(self._counter)}"

    def declare(self, prefix, text, dtype, shape, exact=True):
        """A statement outside any function that is being written."""
        name = self.name(prefix)
        self.statements[name] = f"{name} = {text}"
        value = Value(name, dtype, tuple(shape), exact, _TOLERANCES.get(dtype, 0), frozenset())
        self.values[name] = value
        self.scopes[0].append(value)
        return value

    def line(self, text):
        """A line that belongs to the next statement."""
        self._pending.append("    " * (len(self.scopes) - 1) + text)

    def finish(self, name, text):
        self.line(f"{name} = {text}")
        if len(self.scopes) == 1:
            self.statements[name], self._pending = "\n".join(self._pending), []

    def add(self, text, dtype, shape=None, rounds=False):
        """A new value. A size may be None, if it is tedious to say; without a shape it is final."""
        name = self.name()
        used = names_in("\n".join([text, *self._pending]) if "f" in _prefixes(text) else text)
        inputs = [self.values[each] for each in sorted(used) if each in self.values]
        self.finish(name, text)
        sizes = [f"tf.shape({name})[{i}]" if s is None else s for i, s in enumerate(shape or ())]
        self.values[name] = value = Value(
            name,
            dtype,
            tuple(sizes),
            exact=dtype not in _TOLERANCES or (not rounds and all(x.exact for x in inputs)),
            error=max([_TOLERANCES.get(dtype, 0)] + [x.error for x in inputs]),
            sources=frozenset(x.name for x in inputs).union(*[x.sources for x in inputs]),
        )
        elements = np.prod([size if is_fixed(size) else 4 for size in sizes])
        if shape is not None and len(sizes) <= _MAX_RANK and elements <= _MAX_ELEMENTS:
            self.scopes[-1].append(value)
        return value

    @contextlib.contextmanager
    def function(self, *parameters):
        """Opens a function of values like these. Gives its name and its arguments."""
        name = self.name("f")
        arguments = [like._replace(name=self.name("a")) for like in parameters]
        self.line(f"def {name}({', '.join(x.name for x in arguments)}):")
        self.values.update((x.name, x) for x in arguments)
        self.scopes.append(list(arguments))
        yield (name, *arguments)
        self.scopes.pop()


def _prefixes(text):
    return {name[0] for name in names_in(text)}
