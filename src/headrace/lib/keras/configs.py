"""The one registry of what a config may name, and how a layer declares its arguments."""

from __future__ import annotations

import inspect
from typing import Any, TypeVar

from headrace.lib.module import snake_case
from headrace.lib.signatures import KWARGS, REQUIRED, parameter, taking

LayerClass = TypeVar("LayerClass", bound=type)

_REGISTRY: dict[str, dict[str, Any]] = {
    kind: {} for kind in ("activation", "initializer", "regularizer", "constraint", "layer")
}
#: Arguments that a layer may list, and that `Layer.__init__` takes care of.
_PASSED_ON = ("trainable", "name", "weights")


def register(kind: str, *items: Any, **aliases: Any) -> None:
    """Make functions and classes known by their names, and classes in snake case too."""
    for item in items:
        _REGISTRY[kind] |= dict.fromkeys((item.__name__, snake_case(item.__name__)), item)
    _REGISTRY[kind] |= aliases


def get(kind: str, identifier: Any) -> Any:
    """What a name, or a dict from `serialize`, stands for. A callable or None is given back."""
    if identifier is None or callable(identifier):
        return get(kind, "linear") if identifier is None and kind == "activation" else identifier
    known, is_config = _REGISTRY[kind], isinstance(identifier, dict)
    name = identifier.get("class_name") if is_config else identifier
    if not isinstance(name, str) or name not in known:
        names = ", ".join(each for each in known if each.islower())
        what = "activation function" if kind == "activation" else kind
        raise ValueError(
            f"Could not interpret {what} {identifier!r}. Pass a callable or one of {names}."
        )
    if is_config:
        return getattr(known[name], "from_config", lambda c: known[name](**c))(identifier["config"])
    return known[name] if kind == "activation" else known[name]()


def serialize(value: Any) -> Any:
    """Plain data from which `get` makes the like. What the registry lacks stays as it is."""
    if type(value) in (list, tuple):
        return type(value)(map(serialize, value))
    if callable(value) and value in _REGISTRY["activation"].values():
        return value.__name__
    for known in _REGISTRY.values():
        if type(value) in getattr(known.get(type(value).__name__), "__mro__", ()):
            return {"class_name": type(value).__name__, "config": value.get_config()}
    return value


def declared(cls: LayerClass) -> LayerClass:
    """Makes a layer's annotated fields its arguments, attributes and config, as a dataclass does.

    A field such as `kernel_initializer`, whose last word is a kind, may be given by name.
    """
    fields = [name for name in inspect.get_annotations(cls) if not name.startswith("_")]
    parameters = [parameter(name, vars(cls).get(name, REQUIRED)) for name in fields]
    for name in vars(cls).keys() & fields:
        delattr(cls, name)
    kept = tuple(name for name in fields if name not in _PASSED_ON)
    # Its fields replace those of the layers that it extends, whose constructors are passed over.
    root: Any = next((base for base in cls.__mro__[::-1] if vars(base).get("_config_names")), cls)

    def start(self: Any, **arguments: Any) -> None:
        given = {name: arguments.pop(name) for name in kept}
        super(root, self).__init__(**arguments)
        for name, value in given.items():
            kind = name.rpartition("_")[2]
            setattr(self, name, get(kind, value) if kind in _REGISTRY else value)
        self._settle()

    cls.__init__ = taking([parameter("self"), *parameters, KWARGS], start, "__init__")  # type: ignore[misc]
    cls._config_names = kept  # type: ignore[attr-defined]
    return cls
