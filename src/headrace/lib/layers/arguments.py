"""Reading the arguments of layers: sizes, choices, and functions given by name."""

from __future__ import annotations

import functools
import inspect
import operator
import types
from collections.abc import Callable
from typing import Any

from headrace.graph import Tensor, constant_value, convert_to_tensor, is_tensor
from headrace.lib.variables import initializers
from headrace.ops import math, nn


def sizes(value: Any, count: int, name: str) -> tuple[int, ...]:
    """One integer for each of `count` spatial axes, from that many or from a single one."""
    try:
        items = value if hasattr(value, "__len__") else [operator.index(value)] * count
        if len(items) == count:
            return tuple(int(item) for item in items)
    except (TypeError, ValueError):
        pass
    raise ValueError(f"The `{name}` argument must be a tuple of {count} integers, not {value!r}.")


def choice(value: Any, name: str, *allowed: str) -> str:
    if not isinstance(value, str) or value.lower() not in allowed:
        raise ValueError(f"The `{name}` argument must be one of {allowed}, not {value!r}.")
    return value.lower()


def data_format(value: str | None) -> str:
    return choice(value or "channels_last", "data_format", "channels_last", "channels_first")


def training_flag(training: Any) -> bool | Tensor:
    """A Python bool if the answer is known now, otherwise a tensor."""
    if not is_tensor(training):
        if training not in (None, True, False):
            raise TypeError(f"`training` must be a bool or a scalar tensor, not {training!r}.")
        return bool(training)
    flag = convert_to_tensor(training)
    known = constant_value(flag)
    return flag if known is None else bool(known)


def with_defaults(function: Any, **defaults: Any) -> Any:
    """A copy of `function` in which some parameters have other defaults."""
    parameters = inspect.signature(function).parameters.values()
    values = tuple(defaults.get(p.name, p.default) for p in parameters if p.default is not p.empty)
    copy = types.FunctionType(
        function.__code__, function.__globals__, None, values, function.__closure__
    )
    copy.__annotations__ = function.__annotations__
    return copy


def linear(x: Any) -> Any:
    """`x` itself."""
    return x


def exponential(x: Any) -> Tensor:
    """`exp(x)`."""
    return math.exp(x)


def hard_sigmoid(x: Any) -> Tensor:
    """`0.2 * x + 0.5`, held between 0 and 1."""
    return math.clip_by_value(x * 0.2 + 0.5, 0.0, 1.0)


def _named(kind: str, value: Any, table: Callable[[], dict[str, Any]]) -> Any:
    if isinstance(value, str) and value in table():
        return table()[value]
    known = f" or one of {', '.join(table())}" if table() else ""
    raise ValueError(f"Could not interpret {kind} {value!r}. Pass a callable{known}.")


def _activations() -> dict[str, Any]:
    functions: list[Any] = [linear, exponential, hard_sigmoid, math.sigmoid, math.tanh]
    functions += [nn.elu, nn.relu, nn.selu, nn.softmax, nn.softplus, nn.softsign]
    return {function.__name__: function for function in functions}


def activation(value: Any) -> Callable[[Tensor], Tensor]:
    """The activation of this name. A function is given back."""
    if value is None or callable(value):
        return value or linear
    return _named("activation function", value, _activations)


def _initializers() -> dict[str, Any]:
    uniform = functools.partial(initializers.RandomUniform, -0.05, 0.05)
    normal = functools.partial(initializers.RandomNormal, stddev=0.05)
    return {
        "zeros": initializers.Zeros,
        "ones": initializers.Ones,
        "constant": initializers.Constant,
        "identity": initializers.Identity,
        "orthogonal": initializers.Orthogonal,
        "uniform": uniform,
        "random_uniform": uniform,
        "normal": normal,
        "random_normal": normal,
        "truncated_normal": functools.partial(initializers.TruncatedNormal, stddev=0.05),
        "glorot_normal": initializers.GlorotNormal,
        "glorot_uniform": initializers.GlorotUniform,
        "he_normal": initializers.he_normal,
        "he_uniform": initializers.he_uniform,
        "lecun_normal": initializers.lecun_normal,
        "lecun_uniform": initializers.lecun_uniform,
    }


def initializer(value: Any) -> Any:
    """The initializer of this name. A callable is given back."""
    if value is None or callable(value):
        return value
    if isinstance(value, dict) and hasattr(initializers, value.get("class_name", "")):
        return getattr(initializers, value["class_name"]).from_config(value["config"])
    return _named("initializer", value, _initializers)()


def l1(x: Any) -> Tensor:
    return 0.01 * math.reduce_sum(math.abs(x))


def l2(x: Any) -> Tensor:
    return 0.01 * math.reduce_sum(math.square(x))


def l1_l2(x: Any) -> Tensor:
    return l1(x) + l2(x)


def regularizer(value: Any) -> Any:
    """The regularizer of this name. A callable is given back."""
    if value is None or callable(value):
        return value
    return _named("regularizer", value, lambda: {"l1": l1, "l2": l2, "l1_l2": l1_l2})


def constraint(value: Any) -> Any:
    """A callable is given back. No constraint is known by name."""
    return value if value is None or callable(value) else _named("constraint", value, dict)


def read(name: str, value: Any) -> Any:
    """An argument as a layer keeps it. The last word of its name says what it is."""
    readers: dict[str, Callable[[Any], Any]] = {
        "activation": activation,
        "initializer": initializer,
        "regularizer": regularizer,
        "constraint": constraint,
        "format": data_format,
    }
    return readers.get(name.rpartition("_")[2], linear)(value)


def describe(value: Any) -> Any:
    """What stands for an argument in a layer's config, and `read` takes back."""
    if type(value).__module__ == initializers.__name__:
        return {"class_name": type(value).__name__, "config": value.get_config()}
    if callable(value) and value in (*_activations().values(), l1, l2, l1_l2):
        return value.__name__
    return value
