"""What contrib's columns have that `tf.feature_column`'s do not."""

from __future__ import annotations

import dataclasses
from typing import Any

from headrace.lib.columns.base import FeatureColumn

_FUNCTIONS = ("initializer", "normalizer")


class ContribColumn(FeatureColumn):
    """A column of `tf.contrib.layers`. Models order these by `key`, so by class and then name.

    That order decides which rows of a saved matrix belong to a column, so the classes and their
    fields must go on sorting as TensorFlow's do.
    """

    @property
    def key(self) -> str:
        values = {f.name: getattr(self, f.name) for f in dataclasses.fields(self)}  # type: ignore
        shown = [
            f"{name}={value.key if isinstance(value, ContribColumn) else value!r}"
            for name, value in values.items()
            if name not in _FUNCTIONS
        ]
        return f"{type(self).__name__}({', '.join(shown)})"

    @property
    def config(self) -> dict[str, Any]:
        return self.parse_example_spec
