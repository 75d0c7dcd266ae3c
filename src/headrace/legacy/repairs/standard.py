"""Functions of the standard library as of Python 3.7."""

import inspect
import random
from collections import namedtuple
from collections.abc import Set
from typing import Any

from headrace.legacy.repairs import report

ArgSpec = namedtuple("ArgSpec", "args varargs keywords defaults")
# Bound now, since a program's patch may call the function that it replaces.
_randrange, _sample = random.randrange, random.sample


def getargspec(func: Any) -> ArgSpec:
    return ArgSpec(*inspect.getfullargspec(func)[:4])


def sample(population: Any, k: int, **options: Any) -> list[Any]:
    if isinstance(population, Set):
        report("random.sample", "it refuses sets now; making a tuple")
        population = tuple(population)
    return _sample(population, k, **options)


def _whole(number: Any) -> Any:
    if isinstance(number, float) and number.is_integer():
        report("random.randrange", "it refuses whole floats now; making integers")
        return int(number)
    return number


def randrange(start: Any, stop: Any = None, step: Any = 1) -> int:
    return _randrange(_whole(start), _whole(stop), _whole(step))


def randint(a: Any, b: Any) -> int:
    return randrange(a, b + 1)
