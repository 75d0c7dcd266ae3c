"""The switches between TensorFlow 1 and 2. Headrace always behaves as 1, in graph mode."""

import contextlib
from contextlib import AbstractContextManager
from typing import NoReturn

ENABLE_CONTROL_FLOW_V2 = False


def executing_eagerly() -> bool:
    """Always False: ops build a graph, and a `Session` runs it."""
    return False


def control_flow_v2_enabled() -> bool:
    """Whether `enable_control_flow_v2` is in force."""
    return ENABLE_CONTROL_FLOW_V2


def keep_v1_behavior() -> None:
    """Ask for TensorFlow 1's behaviour, which is already in force."""


def refuse_eager_execution(*args: object, **kwargs: object) -> NoReturn:
    """Raises, since Headrace runs graphs only."""
    raise NotImplementedError(
        "Headrace does not support eager execution: build a graph, and run it in a tf.Session."
    )


def graph_mode() -> AbstractContextManager[None]:
    """A block in which ops build a graph, as they do everywhere."""
    return contextlib.nullcontext()
