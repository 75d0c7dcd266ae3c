"""The decorators and device scopes of `test_util`.

Headrace has graph mode and TensorFlow 1's control flow alone. A test of several modes runs in
that one, and a test of another is skipped.
"""

from __future__ import annotations

import functools
import gc
import unittest
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from headrace.graph import scopes
from headrace.lib.testing import platform

Decorator = Callable[[Any], Any]


def unchanged(test: Any) -> Any:
    return test


def _bare_or_called(decorate: Decorator, func: Any) -> Any:
    return decorate if func is None else decorate(func)


def graph_mode_only(func: Any = None) -> Any:
    return _bare_or_called(unchanged, func)


def run_v1_only(reason: str, func: Any = None) -> Any:
    if not isinstance(reason, str):
        raise ValueError(f"'reason' should be a string, got {type(reason)}")
    return graph_mode_only(func)


def for_reason(description: str) -> Decorator:
    """For marks about TensorFlow's own build options, none of which applies here."""
    return unchanged


def run_v2_only(func: Any = None) -> Any:
    return _bare_or_called(unittest.skip("It needs TensorFlow 2's behaviour."), func)


def run_in_graph_and_eager_modes(
    func: Any = None,
    config: Any = None,
    use_gpu: bool = True,
    reset_test: bool = True,
    assert_no_eager_garbage: bool = False,
) -> Any:
    """Runs the test in the cached session. The last two options concern the eager run."""

    def decorate(test: Any) -> Any:
        if isinstance(test, type):
            raise ValueError("For a class, use run_all_in_graph_and_eager_modes.")

        @functools.wraps(test)
        def in_session(self: Any, *args: Any, **kwargs: Any) -> None:
            with self.test_session(config=config, use_gpu=use_gpu):
                test(self, *args, **kwargs)

        return in_session

    return _bare_or_called(decorate, func)


def for_all_test_methods(decorator: Callable[..., Decorator], *args: Any, **kwargs: Any) -> Any:
    """A class decorator that applies `decorator(*args, **kwargs)` to each test."""

    def decorate(cls: type) -> type:
        for name in dir(cls):
            if name.startswith("test") and name != "test_session" and callable(getattr(cls, name)):
                setattr(cls, name, decorator(*args, **kwargs)(getattr(cls, name)))
        return cls

    return decorate


run_all_in_graph_and_eager_modes = for_all_test_methods(run_in_graph_and_eager_modes)
eager_only = unittest.skip("It needs eager execution.")


def _skipped_if(condition: Callable[[], Any], reason: str) -> Decorator:
    def decorate(test: Any) -> Any:
        @functools.wraps(test)
        def guarded(*args: Any, **kwargs: Any) -> Any:
            if condition():
                raise unittest.SkipTest(reason)
            return test(*args, **kwargs)

        return guarded

    return decorate


def skip_if(condition: Any) -> Decorator:
    """`condition` is a value, or a function that is called when the test would run."""
    return _skipped_if(condition if callable(condition) else lambda: condition, "skip_if")


def run_gpu_only(func: Any = None) -> Any:
    skip = _skipped_if(lambda: not platform.is_gpu_available(), "It needs a GPU.")
    return _bare_or_called(skip, func)


def run_cuda_only(func: Any = None) -> Any:
    skip = _skipped_if(lambda: not platform.is_gpu_available(True), "It needs a CUDA GPU.")
    return _bare_or_called(skip, func)


def assert_no_garbage_created(f: Any) -> Any:
    """Fails the test if it leaves reference cycles behind."""

    @functools.wraps(f)
    def counted(self: Any, **kwargs: Any) -> None:
        gc.collect()
        gc.disable()
        try:
            f(self, **kwargs)
            self.assertEqual(0, gc.collect(), "objects were left in reference cycles")
        finally:
            gc.enable()

    return counted


def device(use_gpu: bool) -> AbstractContextManager[None]:
    """The GPU if it is asked for and there is one, otherwise the CPU."""
    return force_gpu() if use_gpu and platform.is_gpu_available() else force_cpu()


def use_gpu() -> AbstractContextManager[None]:
    return device(use_gpu=True)


def force_gpu() -> AbstractContextManager[None]:
    return scopes.device("/device:GPU:0")


def force_cpu() -> AbstractContextManager[None]:
    return scopes.device("/device:CPU:0")
