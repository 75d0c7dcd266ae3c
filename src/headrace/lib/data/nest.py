"""Nests as `tf.data` sees them: tuples and dicts. A list, like a sparse value, is one tensor."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from headrace.base import nest


def is_sequence(seq: Any) -> bool:
    return isinstance(seq, tuple | Mapping) and not hasattr(seq, "_as_composite")


def _outline(structure: Any) -> Any:
    """The structure without its leaves, which `base.nest` might look into."""
    if not is_sequence(structure):
        return None
    return nest._sequence_like(structure, [_outline(child) for _, child in nest._items(structure)])


def flatten(structure: Any) -> list[Any]:
    """The leaves, in order."""
    return flatten_up_to(structure, structure)


def pack_sequence_as(structure: Any, flat_sequence: Any) -> Any:
    """A structure like `structure`, whose leaves are `flat_sequence`."""
    return nest.pack_sequence_as(_outline(structure), flat_sequence)


def assert_same_structure(nest1: Any, nest2: Any, check_types: bool = True) -> None:
    nest.assert_same_structure(_outline(nest1), _outline(nest2), check_types)


def map_structure(func: Callable[..., Any], *structure: Any, check_types: bool = True) -> Any:
    """Applies `func` to the corresponding leaves of structures that are alike."""
    for other in structure[1:]:
        assert_same_structure(structure[0], other, check_types)
    return nest.map_structure_up_to(_outline(structure[0]), func, *structure, check_types=False)


def assert_shallow_structure(shallow_tree: Any, input_tree: Any, check_types: bool = True) -> None:
    """Checks that `input_tree` is `shallow_tree` with its leaves, perhaps, grown into subtrees."""
    nest.assert_shallow_structure(_outline(shallow_tree), _outline(input_tree), check_types)


def flatten_up_to(shallow_tree: Any, input_tree: Any) -> list[Any]:
    """The parts of `input_tree` that stand at the leaves of `shallow_tree`."""
    if not is_sequence(shallow_tree):
        return [input_tree]
    if not is_sequence(input_tree):
        raise TypeError(
            "If shallow structure is a sequence, input must also be a sequence: a tuple or a dict, "
            f"where this is a {type(input_tree).__name__}."
        )
    return nest.flatten_up_to(_outline(shallow_tree), input_tree)


def map_structure_up_to(shallow_tree: Any, func: Callable[..., Any], *inputs: Any) -> Any:
    rows = zip(*(flatten_up_to(shallow_tree, tree) for tree in inputs), strict=True)
    return pack_sequence_as(shallow_tree, [func(*row) for row in rows])
