"""Running one test for many combinations of arguments."""

from __future__ import annotations

import functools
import inspect
import itertools
import re
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import Any

from absl.testing import parameterized

Combination = OrderedDict[str, Any]

#: Arguments that choose how a test runs, with the one value that Headrace has.
_MODES = {"mode": "graph", "tf_api_version": 1}


class NamedObject:
    """A value that appears as `name` in the names of tests."""

    def __init__(self, name: str, obj: Any) -> None:
        self._name, self._obj = name, obj

    def __getattr__(self, name: str) -> Any:
        return getattr(self._obj, name)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._obj(*args, **kwargs)

    def __iter__(self) -> Any:
        return iter(self._obj)

    def __repr__(self) -> str:
        return self._name


def combine(**kwargs: Any) -> list[Combination]:
    """Every choice of one value for each keyword. What is not a list is the only value."""
    keys = sorted(kwargs)
    choices = [kwargs[key] if isinstance(kwargs[key], list) else [kwargs[key]] for key in keys]
    return [OrderedDict(zip(keys, row, strict=True)) for row in itertools.product(*choices)]


def times(*combined: Sequence[Combination]) -> list[Combination]:
    """Every way to join one combination from each list."""
    joined = []
    for parts in itertools.product(*combined):
        items = [item for part in parts for item in part.items()]
        joined.append(OrderedDict(items))
        if len(joined[-1]) != len(items):
            raise ValueError(f"Keys need to not overlap: {[key for key, _ in items]}")
    return joined


def generate(combinations: Sequence[Combination]) -> Callable[[Any], Any]:
    """Decorates a test, or a class of them. Those for eager mode or TensorFlow 2 are skipped."""
    named = [
        {"testcase_name": f"_test_{index}{_label(combination)}", **combination}
        for index, combination in enumerate(combinations)
    ]

    def decorate(test: Any) -> Any:
        if not isinstance(test, type):
            return parameterized.named_parameters(*named)(_in_graph_mode(test))
        for name, method in list(vars(test).items()):
            if name.startswith("test") and inspect.isfunction(method):
                setattr(test, name, _in_graph_mode(method))
        return parameterized.named_parameters(*named)(test)

    return decorate


def _label(combination: Combination) -> str:
    words = (str(word) for item in combination.items() for word in item)
    return "".join("_" + re.sub(r"\W|_", "", word) for word in words)


def _in_graph_mode(test: Callable[..., None]) -> Callable[..., None]:
    accepted = inspect.signature(test).parameters

    @functools.wraps(test)
    def run(self: Any, **kwargs: Any) -> None:
        if any(kwargs.get(key, value) != value for key, value in _MODES.items()):
            self.skipTest("It needs eager mode or TensorFlow 2's behaviour.")
        test(self, **{k: v for k, v in kwargs.items() if k in accepted or k not in _MODES})

    return run
