"""The parsers of `Example`, which took lists of keys, types and shapes in place of features."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from headrace.lib.early.calls import showing_keywords
from headrace.ops.io import features as parsing


def _features(
    sparse_keys: Any = None,
    sparse_types: Any = None,
    dense_keys: Any = None,
    dense_types: Any = None,
    dense_defaults: Any = None,
    dense_shapes: Any = None,
) -> dict[str, Any]:
    dense_keys, defaults = dense_keys or [], dense_defaults or {}
    shapes = dense_shapes or [[]] * len(dense_keys)
    if not len(dense_keys) == len(dense_types or []) == len(shapes):
        raise ValueError("dense_keys, dense_types and dense_shapes must have the same length.")
    if len(sparse_keys or []) != len(sparse_types or []):
        raise ValueError("sparse_keys and sparse_types must have the same length.")
    dense = zip(dense_keys, dense_types or [], shapes, strict=True)
    sparse = zip(sparse_keys or [], sparse_types or [], strict=True)
    return {
        key: parsing.FixedLenFeature(shape, dtype, defaults.get(key)) for key, dtype, shape in dense
    } | {key: parsing.VarLenFeature(dtype) for key, dtype in sparse}


def _also_takes_lists(today: Callable[..., Any]) -> Callable[..., Any]:
    def parse_lists(serialized: Any, names: Any = None, name: Any = None, **lists: Any) -> Any:
        return today(serialized, _features(**lists), name, names)

    @functools.wraps(today)
    def parse(*args: Any, **kwargs: Any) -> Any:
        is_old = "dense_keys" in kwargs or "sparse_keys" in kwargs
        return (parse_lists if is_old else today)(*args, **kwargs)

    return showing_keywords(parse, ["names", *inspect.signature(_features).parameters])


parse_example = _also_takes_lists(parsing.parse_example)
parse_single_example = _also_takes_lists(parsing.parse_single_example)
