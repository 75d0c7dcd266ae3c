"""`tf.Module`."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from typing import Any

from headrace.graph import name_scope
from headrace.lib.tracking import AutoTrackable, within
from headrace.lib.variables import Variable


def snake_case(class_name: str) -> str:
    """`conv2d_transpose` for `Conv2DTranspose`, and `basic_lstm_cell` for `BasicLSTMCell`."""
    name = re.sub(r"(?<=.)(?=[A-Z][a-z0-9])|(?<=[a-z])(?=[A-Z])", "_", class_name).lower()
    return "private" + name if name.startswith("_") else name


class Module(AutoTrackable):
    """A named holder of variables and of other modules, which it finds among its attributes."""

    def __init__(self, name: str | None = None) -> None:
        if name is not None and not name.isidentifier():
            raise ValueError(f"{name!r} is not a valid module name. Use a Python identifier.")
        self._name = name or snake_case(type(self).__name__)
        with name_scope(self._name) as scope:
            self._module_scope = scope

    @property
    def name(self) -> str:
        return self._name

    @property
    def name_scope(self) -> Any:
        """Entered, it names ops after the module, wherever it is used from."""
        return name_scope(vars(self).get("_module_scope", self.name))

    @classmethod
    def with_name_scope(cls, method: Callable[..., Any]) -> Callable[..., Any]:
        """Decorates a method to run in the module's `name_scope`."""

        @functools.wraps(method)
        def in_scope(self: Module, *args: Any, **kwargs: Any) -> Any:
            with self.name_scope:
                return method(self, *args, **kwargs)

        return in_scope

    def _reached(self) -> list[Any]:
        """Variables and modules: its own in the order of their names, then those of each module."""
        found: dict[int, Any] = {id(self): self}

        def visit(module: Module) -> None:
            held = within([module._dependencies()], Variable | Module, by_key=True)
            new = {id(each): each for each in held if id(each) not in found}
            found.update(new)
            for inner in within(new.values(), Module):
                visit(inner)

        visit(self)
        return list(found.values())[1:]

    @property
    def submodules(self) -> tuple[Module, ...]:
        return tuple(within(self._reached(), Module))

    @property
    def variables(self) -> Any:
        return tuple(within(self._reached(), Variable))

    @property
    def trainable_variables(self) -> Any:
        return tuple(variable for variable in self.variables if variable.trainable)
