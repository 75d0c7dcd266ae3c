"""A loop's values as the arrays that its program is given."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from headrace.ops.control.history import UnstackedHistory
from headrace.ops.control.list_values import HostList


class Form(NamedTuple):
    """How a value is held. A list that changes has a mask, and then any list may have rows."""

    kind: str
    changes: bool
    dtype: Any = None
    is_gradient: bool = False
    grows: bool = False


def flattened(
    values: Sequence[Any], changing: Sequence[bool], passes: int
) -> tuple[tuple[Form, ...], list[Any]] | None:
    """The forms and their arrays, with copies of what changes. None if a value has no such form."""
    forms, arrays = [], list[Any]()
    for value, changes in zip(values, changing, strict=True):
        if type(value) is np.ndarray:
            forms.append(Form("array", changes, value.dtype))
            arrays.append(value.copy() if changes else np.asarray(value, order="C"))
        elif isinstance(value, HostList):
            is_open = value.grows and not (value.is_gradient and value.size)
            table = value.table(value.size + passes * is_open) if changes else value.whole()
            if table is None:
                return None
            dtype = None if table[-1] is None else table[-1].dtype
            forms.append(Form("list", changes, dtype, value.is_gradient, value.grows))
            arrays += [array for array in table if array is not None]
        elif isinstance(value, UnstackedHistory) and value.stacks.structure is None:
            leaf = np.asarray(value.stacks.leaves[0], order="C")
            forms.append(Form("stack" if value.stacks.stacked[0] else "steady", False, leaf.dtype))
            arrays.append(leaf)
        else:
            return None
    return tuple(forms), arrays


def starts(forms: Sequence[Form]) -> list[int]:
    """The place of each value's first array, and then the number of arrays."""
    places = [0]
    for form in forms:
        count = form.changes + (form.dtype is not None) if form.kind == "list" else 1
        places.append(places[-1] + count)
    return places
