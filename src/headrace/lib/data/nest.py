"""Nests as `tf.data` sees them: tuples and dicts. A list, like a sparse value, is one tensor."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from headrace.base import nest
from headrace.graph.composite import SparseTensorValue


def is_sequence(seq: Any) -> bool:
    return isinstance(seq, tuple | Mapping) and not isinstance(seq, SparseTensorValue)


def _children(branch: Any) -> Sequence[Any]:
    if not isinstance(branch, Mapping):
        return branch
    return [branch[key] for key in nest._sorted_keys(branch)]


def flatten(structure: Any) -> list[Any]:
    """The leaves, in order."""
    if not is_sequence(structure):
        return [structure]
    return [leaf for child in _children(structure) for leaf in flatten(child)]


def _filled(structure: Any, leaves: Iterator[Any]) -> Any:
    if not is_sequence(structure):
        return next(leaves)
    return nest._sequence_like(structure, [_filled(c, leaves) for c in _children(structure)])


def pack_sequence_as(structure: Any, flat_sequence: Any) -> Any:
    """A structure like `structure`, whose leaves are `flat_sequence`."""
    if not isinstance(flat_sequence, list | tuple):
        raise TypeError("flat_sequence must be a sequence")
    if (count := len(flatten(structure))) != len(flat_sequence):
        raise ValueError(
            f"Could not pack sequence. Structure had {count} elements, but flat_sequence had "
            f"{len(flat_sequence)}: {structure} and {flat_sequence}"
        )
    return _filled(structure, iter(flat_sequence))


def _outline(structure: Any) -> Any:
    """The structure without its leaves, which `base.nest` might look into."""
    return _filled(structure, iter([None] * len(flatten(structure))))


def assert_same_structure(nest1: Any, nest2: Any, check_types: bool = True) -> None:
    nest.assert_same_structure(_outline(nest1), _outline(nest2), check_types)


def map_structure(func: Callable[..., Any], *structure: Any, check_types: bool = True) -> Any:
    """Applies `func` to the corresponding leaves of structures that are alike."""
    for other in structure[1:]:
        assert_same_structure(structure[0], other, check_types)
    return _applied(func, structure[0], map(flatten, structure))


def _applied(func: Callable[..., Any], like: Any, leaves: Iterable[list[Any]]) -> Any:
    return _filled(like, iter([func(*group) for group in zip(*leaves, strict=True)]))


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
    return _applied(func, shallow_tree, (flatten_up_to(shallow_tree, tree) for tree in inputs))
