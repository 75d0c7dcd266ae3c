"""Input functions for NumPy arrays and pandas tables.

Shuffling draws each epoch's order from all the rows, so `queue_capacity` changes nothing.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from headrace.lib.estimator.batches import as_column, batch_tensors


def _epochs(num_epochs: int | None, shuffle: Any, num_threads: int) -> int | None:
    """Each of TensorFlow's threads reads every epoch. Rows in order, to predict, come once."""
    if not isinstance(shuffle, bool | np.bool):
        raise ValueError(
            f"shuffle must be provided and explicitly set as boolean, not {shuffle!r}. Shuffle for "
            "training, and not for evaluation or prediction."
        )
    return num_epochs * num_threads if num_epochs and shuffle else num_epochs


def _columns(part: Any, name: str) -> dict[Any, np.ndarray]:
    if not isinstance(part, dict):
        return {} if part is None else {name: as_column(part, name)}
    if not part:
        raise ValueError(f"{name} cannot be an empty dict.")
    return {key: as_column(values, key) for key, values in part.items()}


def _input_fn(
    x: Any, y: Any, batch_size: int, num_epochs: int | None, shuffle: bool
) -> Callable[[], Any]:
    def input_fn() -> Any:
        if not isinstance(x, dict | np.ndarray):
            raise TypeError(f"x must be a dict or array; got {type(x).__name__}")
        features, labels = _columns(x, "x"), _columns(y, "y")
        if isinstance(y, dict) and (shared := features.keys() & labels.keys()):
            raise ValueError(f"{len(shared)} duplicate keys are found in both x and y: {shared}")
        columns = [*features.values(), *labels.values()]
        if len(set(map(len, columns))) > 1:
            shapes = [{key: a.shape for key, a in part.items()} for part in (features, labels)]
            raise ValueError(
                "Length of tensors in x and y is mismatched. All must have a row for each example."
                f"\nShapes in x: {shapes[0]}\nShapes in y: {shapes[1]}"
            )
        tensors = iter(batch_tensors(columns, batch_size, num_epochs, shuffle))

        def batch_of(part: Any) -> Any:
            return {key: next(tensors) for key in part} if isinstance(part, dict) else next(tensors)

        return batch_of(x) if y is None else (batch_of(x), batch_of(y))

    return input_fn


def numpy_input_fn(
    x: Any,
    y: Any = None,
    batch_size: int = 128,
    num_epochs: int | None = 1,
    shuffle: bool | None = None,
    queue_capacity: int = 1000,
    num_threads: int = 1,
) -> Callable[[], Any]:
    """Batches of `x` and `y`, each an array or a dict of them. `num_epochs=None` never ends."""
    num_epochs = _epochs(num_epochs, shuffle, num_threads)
    return _input_fn(x, y, batch_size, num_epochs, bool(shuffle))


def pandas_input_fn(
    x: Any,
    y: Any = None,
    batch_size: int = 128,
    num_epochs: int | None = 1,
    shuffle: bool | None = None,
    queue_capacity: int = 1000,
    num_threads: int = 1,
    target_column: str = "target",
) -> Callable[[], Any]:
    """Batches of the columns of the DataFrame `x`, and of the Series or DataFrame `y`."""
    num_epochs = _epochs(num_epochs, shuffle, num_threads)
    if not hasattr(x, "columns"):
        raise TypeError(f"x must be a pandas DataFrame; got {type(x).__name__}.")
    if not isinstance(target_column, str):
        raise TypeError(f"target_column must be a string type, not {target_column!r}.")
    if y is not None:
        if target_column in x:
            raise ValueError(
                f"Cannot use name {target_column} for target column: DataFrame already has a "
                "column with that name. Drop it from x, or the model will see its own labels."
            )
        if not x.index.equals(y.index):
            raise ValueError(
                f"Index for x and y are mismatched.\nIndex for x: {x.index}\nIndex for y: {y.index}"
            )
    features, labels = _table(x), None if y is None else _table(y)

    def input_fn() -> Any:
        # A label may have the name of a feature.
        keyed = {("y", k): v for k, v in labels.items()} if isinstance(labels, dict) else labels
        result = _input_fn(features, keyed, batch_size, num_epochs, bool(shuffle))()
        if not isinstance(labels, dict):
            return result
        return result[0], {key: tensor for (_, key), tensor in result[1].items()}

    return input_fn


def _table(table: Any) -> Any:
    """A copy of a Series as an array, or of a DataFrame as a dict of them."""
    if not hasattr(table, "columns"):
        return np.array(table)
    if not table.columns.is_unique:
        raise ValueError(f"The table has two columns of one name: {list(table.columns)}.")
    return {name: np.array(table[name]) for name in table.columns}
