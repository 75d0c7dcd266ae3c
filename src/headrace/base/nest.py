"""Nested structures: sequences, mappings and attrs classes, with anything else as a leaf.

Mappings are walked in sorted key order, and rebuilt in their own order. With `expand_composites`,
an object that has `parts()` and `with_parts(parts)`, such as a sparse tensor,
is a structure too.
"""

from __future__ import annotations

import collections
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, MappingView, Sequence
from typing import Any

Path = tuple[Any, ...]


@functools.lru_cache(maxsize=1024)
def _is_nested_type(cls: type) -> bool:
    if issubclass(cls, (str, bytes)):
        return False
    return issubclass(cls, (Sequence, Mapping, MappingView)) or hasattr(cls, "__attrs_attrs__")


def is_nested(seq: Any) -> bool:
    """Whether this is a container that `flatten` would open."""
    cls: type = type(seq)
    return _is_nested_type(cls)


is_sequence = is_nested


def _is_composite(value: Any) -> bool:
    return hasattr(type(value), "with_parts")


def is_sequence_or_composite(seq: Any) -> bool:
    return is_nested(seq) or _is_composite(seq)


def _is_branch(value: Any, expand_composites: bool) -> bool:
    return is_nested(value) or (expand_composites and _is_composite(value))


def _is_namedtuple(value: Any) -> bool:
    return isinstance(value, tuple) and hasattr(value, "_fields")


def _sorted_keys(mapping: Mapping[Any, Any]) -> list[Any]:
    try:
        return sorted(mapping)
    except TypeError:
        raise TypeError(
            f"nest only supports dicts with sortable keys, not {list(mapping)}"
        ) from None


def _items(branch: Any) -> Iterable[tuple[Any, Any]]:
    """The children of a structure, each with its key, field name or index."""
    if type(branch) in (list, tuple):
        return enumerate(branch)
    if isinstance(branch, Mapping):
        return [(key, branch[key]) for key in _sorted_keys(branch)]
    if _is_namedtuple(branch):
        return zip(branch._fields, branch, strict=True)
    if hasattr(type(branch), "__attrs_attrs__"):
        return [(field.name, getattr(branch, field.name)) for field in branch.__attrs_attrs__]
    if not is_nested(branch):
        return [(type(branch).__name__, branch.parts())]
    return enumerate(branch)


def _sequence_like(instance: Any, args: Iterable[Any]) -> Any:
    """A structure of the type of `instance`, with `args` as its children."""
    cls = type(instance)
    if cls in (list, tuple):
        return cls(args)
    if isinstance(instance, Mapping):
        values = dict(zip(_sorted_keys(instance), args, strict=True))
        ordered = {key: values[key] for key in instance}
        if isinstance(instance, collections.defaultdict):
            return cls(instance.default_factory, ordered)
        return cls(ordered)
    if _is_namedtuple(instance) or hasattr(cls, "__attrs_attrs__"):
        return cls(*args)
    if isinstance(instance, (range, MappingView)):
        return list(args)
    if not is_nested(instance):
        return instance.with_parts(*args)
    return cls(args)


def flatten(structure: Any, expand_composites: bool = False) -> list[Any]:
    """The leaves, in order."""
    if not _is_branch(structure, expand_composites):
        return [structure]
    leaves = []
    for _, child in _items(structure):
        leaves += flatten(child, expand_composites)
    return leaves


def _fill(structure: Any, leaves: Iterator[Any], expand_composites: bool) -> Any:
    if not _is_branch(structure, expand_composites):
        return next(leaves)
    children = [_fill(child, leaves, expand_composites) for _, child in _items(structure)]
    return _sequence_like(structure, children)


def pack_sequence_as(structure: Any, flat_sequence: Any, expand_composites: bool = False) -> Any:
    """A structure like `structure`, whose leaves are `flat_sequence`."""
    if not is_nested(flat_sequence):
        raise TypeError(f"flat_sequence must be a sequence, not {type(flat_sequence).__name__}")
    count = len(flatten(structure, expand_composites))
    if count != len(flat_sequence):
        raise ValueError(
            f"Could not pack sequence. Structure had {count} elements, but flat_sequence had "
            f"{len(flat_sequence)}: {structure} and {flat_sequence}"
        )
    return _fill(structure, iter(flat_sequence), expand_composites)


def _same_type(first: Any, second: Any) -> bool:
    if _is_namedtuple(first) and _is_namedtuple(second):
        return (type(first).__name__, first._fields) == (type(second).__name__, second._fields)
    return type(first) is type(second) or all(isinstance(x, Mapping) for x in (first, second))


def _difference(
    first: Any, second: Any, check_types: bool, expand_composites: bool
) -> tuple[type[Exception], str] | None:
    """The first place where two structures differ, and the error that it calls for."""
    is_branch = _is_branch(first, expand_composites)
    if is_branch != _is_branch(second, expand_composites):
        return ValueError, f"only one of {first!r} and {second!r} is a sequence"
    if not is_branch:
        return None
    if check_types and not _same_type(first, second):
        return TypeError, f"one has a {type(first).__name__}, the other a {type(second).__name__}"
    if check_types and isinstance(first, Mapping) and set(first) != set(second):
        return ValueError, f"one has the keys {list(first)}, the other {list(second)}"
    firsts, seconds = list(_items(first)), list(_items(second))
    if len(firsts) != len(seconds):
        return ValueError, f"one has {len(firsts)} elements where the other has {len(seconds)}"
    for (_, a), (_, b) in zip(firsts, seconds, strict=True):
        if found := _difference(a, b, check_types, expand_composites):
            return found
    return None


def assert_same_structure(
    nest1: Any, nest2: Any, check_types: bool = True, expand_composites: bool = False
) -> None:
    """Raises unless the two are nested alike."""
    if found := _difference(nest1, nest2, check_types, expand_composites):
        error, reason = found
        raise error(
            f"The two structures don't have the same nested structure: {reason}.\n"
            f"First structure: {nest1!r}\nSecond structure: {nest2!r}"
        )


def map_structure(
    func: Callable[..., Any],
    *structure: Any,
    check_types: bool = True,
    expand_composites: bool = False,
) -> Any:
    """Applies `func` to the corresponding leaves of structures that are alike."""
    if not callable(func):
        raise TypeError(f"func must be callable, got: {func!r}")
    if not structure:
        raise ValueError("Must provide at least one structure")
    for other in structure[1:]:
        assert_same_structure(structure[0], other, check_types, expand_composites)
    columns = [flatten(each, expand_composites) for each in structure]
    results = [func(*leaves) for leaves in zip(*columns, strict=True)]
    return _fill(structure[0], iter(results), expand_composites)


def assert_shallow_structure(
    shallow_tree: Any,
    input_tree: Any,
    check_types: bool = True,
    expand_composites: bool = False,
    check_subtrees_length: bool = True,
) -> None:
    """Checks that `input_tree` is `shallow_tree` with its leaves, perhaps, grown into subtrees."""
    flatten_with_tuple_paths_up_to(
        shallow_tree, input_tree, check_types, expand_composites, check_subtrees_length
    )


def _children_up_to(
    shallow: Any, full: Any, check_types: bool, check_length: bool
) -> list[tuple[Any, Any, Any]]:
    """Pairs the children of two structures: (key, shallow child, full child)."""
    if check_types and not _same_type(shallow, full):
        raise TypeError(
            "The two structures don't have the same sequence type: the input is a "
            f"{type(full).__name__} and the shallow structure a {type(shallow).__name__}."
        )
    shallow_items, full_items = list(_items(shallow)), list(_items(full))
    extra = len(full_items) - len(shallow_items)
    if extra < 0 or (extra and check_length):
        raise ValueError(
            "The two structures don't have the same sequence length: the input has "
            f"{len(full_items)} elements and the shallow structure {len(shallow_items)}."
        )
    if isinstance(shallow, Mapping) and isinstance(full, Mapping):
        if missing := [key for key in shallow if key not in full]:
            raise ValueError(
                f"The shallow_tree's keys are not a subset of the input's, which lacks {missing}."
            )
        return [(key, child, full[key]) for key, child in shallow_items]
    return [(key, a, b) for (key, a), (_, b) in zip(shallow_items, full_items, strict=False)]


def flatten_with_tuple_paths_up_to(
    shallow_tree: Any,
    input_tree: Any,
    check_types: bool = True,
    expand_composites: bool = False,
    check_subtrees_length: bool = True,
) -> list[tuple[Path, Any]]:
    """The parts of `input_tree` that stand at the leaves of `shallow_tree`, with their paths."""

    def walk(path: Path, shallow: Any, full: Any) -> Iterator[tuple[Path, Any]]:
        if not _is_branch(shallow, expand_composites):
            yield path, full
            return
        if not _is_branch(full, expand_composites):
            raise TypeError(
                "If shallow structure is a sequence, input must also be a sequence, "
                f"but it is a {type(full).__name__}."
            )
        for key, a, b in _children_up_to(shallow, full, check_types, check_subtrees_length):
            yield from walk((*path, key), a, b)

    return list(walk((), shallow_tree, input_tree))


def flatten_up_to(
    shallow_tree: Any,
    input_tree: Any,
    check_types: bool = True,
    expand_composites: bool = False,
    check_subtrees_length: bool = True,
) -> list[Any]:
    found = flatten_with_tuple_paths_up_to(
        shallow_tree, input_tree, check_types, expand_composites, check_subtrees_length
    )
    return [part for _, part in found]


def flatten_with_tuple_paths(
    structure: Any, expand_composites: bool = False
) -> list[tuple[Path, Any]]:
    return flatten_with_tuple_paths_up_to(structure, structure, False, expand_composites)


def yield_flat_paths(nest: Any, expand_composites: bool = False) -> Iterator[Path]:
    return (path for path, _ in flatten_with_tuple_paths(nest, expand_composites))


def flatten_with_joined_string_paths(
    structure: Any, separator: str = "/", expand_composites: bool = False
) -> list[tuple[str, Any]]:
    found = flatten_with_tuple_paths(structure, expand_composites)
    return [(separator.join(map(str, path)), leaf) for path, leaf in found]


def map_structure_with_tuple_paths_up_to(
    shallow_tree: Any,
    func: Callable[..., Any],
    *inputs: Any,
    check_types: bool = True,
    expand_composites: bool = False,
    check_subtrees_length: bool = True,
    **kwargs: Any,
) -> Any:
    """Calls `func(path, *parts, **kwargs)` at each leaf of `shallow_tree`."""
    if not inputs:
        raise ValueError("Cannot map over no sequences")
    columns = [
        flatten_up_to(shallow_tree, tree, check_types, expand_composites, check_subtrees_length)
        for tree in inputs
    ]
    paths = yield_flat_paths(shallow_tree, expand_composites)
    results = [func(*row, **kwargs) for row in zip(paths, *columns, strict=True)]
    return _fill(shallow_tree, iter(results), expand_composites)


def map_structure_up_to(
    shallow_tree: Any, func: Callable[..., Any], *inputs: Any, **kwargs: Any
) -> Any:
    return map_structure_with_tuple_paths_up_to(
        shallow_tree, lambda _, *parts, **rest: func(*parts, **rest), *inputs, **kwargs
    )


def map_structure_with_tuple_paths(func: Callable[..., Any], *structure: Any, **kwargs: Any) -> Any:
    return map_structure_with_tuple_paths_up_to(structure[0], func, *structure, **kwargs)


def map_structure_with_paths(func: Callable[..., Any], *structure: Any, **kwargs: Any) -> Any:
    def with_joined_path(path: Path, *leaves: Any, **rest: Any) -> Any:
        return func("/".join(map(str, path)), *leaves, **rest)

    return map_structure_with_tuple_paths(with_joined_path, *structure, **kwargs)


def get_traverse_shallow_structure(
    traverse_fn: Callable[[Any], Any], structure: Any, expand_composites: bool = False
) -> Any:
    """A shallow tree of bools, cut off with False wherever `traverse_fn` declines to descend.

    `traverse_fn` answers with a bool, or with one bool for each child.
    """
    answer = traverse_fn(structure)
    if not _is_branch(structure, expand_composites) or answer is False:
        if not isinstance(answer, bool):
            raise TypeError(f"traverse_fn returned {answer!r}, not a bool, for a leaf")
        return answer
    children = [child for _, child in _items(structure)]
    if answer is True:
        choices = [True] * len(children)
    else:
        assert_shallow_structure(answer, structure, expand_composites=expand_composites)
        choices = [choice for _, choice in _items(answer)] if is_nested(answer) else [answer]
        if not all(isinstance(choice, bool) for choice in choices):
            raise TypeError(f"traverse_fn must return a bool or one for each child, not {answer!r}")
    return _sequence_like(
        structure,
        [
            choice and get_traverse_shallow_structure(traverse_fn, child, expand_composites)
            for choice, child in zip(choices, children, strict=True)
        ],
    )


def flatten_dict_items(dictionary: Mapping[Any, Any]) -> dict[Any, Any]:
    """Splits each item whose key is a structure into one item for each of the key's leaves."""
    if not isinstance(dictionary, Mapping):
        raise TypeError(f"input must be a dictionary, not {type(dictionary).__name__}")
    flat: dict[Any, Any] = {}
    for key, value in dictionary.items():
        keys, values = (flatten(key), flatten(value)) if is_nested(key) else ([key], [value])
        if len(keys) != len(values):
            raise ValueError(
                f"Could not flatten dictionary. Key had {len(keys)} elements, but value had "
                f"{len(values)}: {key}"
            )
        for leaf, leaf_value in zip(keys, values, strict=True):
            if leaf in flat:
                raise ValueError(f"Could not flatten dictionary: key {leaf} is not unique.")
            flat[leaf] = leaf_value
    return flat
