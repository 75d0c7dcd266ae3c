"""Small data sets in CSV files: numbers, and one column of targets."""

from __future__ import annotations

import csv
import io
from typing import Any

import numpy as np

from headrace.base import decoding, files
from headrace.lib.contrib.datasets.base import Dataset, is_web_page

Row = tuple[int, list[str]]


def _rows(filename: files.AnyPath) -> list[Row]:
    """The line number and the fields of each row that is not blank."""
    content, path = files.read_bytes(filename), files.as_path(filename)
    if is_web_page(content):
        raise ValueError(f"{path} is a web page, not a CSV file. Download the raw file again.")
    reader = csv.reader(io.StringIO(decoding.decode(content, "replace"), newline=None))
    rows = [(reader.line_num, row) for row in reader if any(field.strip() for field in row)]
    if not rows:
        raise ValueError(f"{path} has no rows.")
    return rows


def _dataset(
    filename: files.AnyPath, rows: list[Row], types: tuple[Any, Any], target: int, width: int
) -> Dataset:
    data, targets = [], []
    for line, row in rows:
        where = f"{files.as_path(filename)}, line {line}"
        if len(row) != width or width < 2:
            raise ValueError(
                f"{where}: expected {max(width, 2)} fields with commas between them, but found "
                f"{len(row)}: {row}"
            )
        try:
            targets.append(np.array(row.pop(target).strip(), types[0]))
            data.append(np.array(row, types[1]))
        except ValueError as error:
            raise ValueError(f"{where}: {error}. Is it a header, or is the type wrong?") from None
    return Dataset(np.array(data), np.array(targets))


def load_csv_with_header(
    filename: files.AnyPath, target_dtype: Any, features_dtype: Any, target_column: int = -1
) -> Dataset:
    """A file whose first line starts with its numbers of rows and of features, as in `120,4`."""
    (_, header), *rows = _rows(filename)
    path = files.as_path(filename)
    if len(header) < 2 or not all(field.strip().isdecimal() for field in header[:2]):
        raise ValueError(
            f"{path} must start with its numbers of rows and features, as in `120,4`, but starts "
            f"with {','.join(header)!r}. For a file of rows alone, use load_csv_without_header."
        )
    if len(rows) != int(header[0]):
        raise ValueError(f"{path} has {len(rows)} rows, but its first line says {header[0]}.")
    types = target_dtype, features_dtype
    return _dataset(filename, rows, types, target_column, int(header[1]) + 1)


def load_csv_without_header(
    filename: files.AnyPath, target_dtype: Any, features_dtype: Any, target_column: int = -1
) -> Dataset:
    rows = _rows(filename)
    return _dataset(filename, rows, (target_dtype, features_dtype), target_column, len(rows[0][1]))


def load_csv(
    filename: files.AnyPath, target_dtype: Any, target_column: int = -1, has_header: bool = True
) -> Dataset:
    """The loader of TensorFlow 0.x, whose features are float64."""
    load = load_csv_with_header if has_header else load_csv_without_header
    return load(filename, target_dtype, np.float64, target_column)


def load_iris(data_path: files.AnyPath | None = None) -> Dataset:
    """Fisher's irises, from `data_path` or else from the copy that scikit-learn has."""
    if data_path is not None:
        return load_csv_with_header(data_path, np.int64, np.float64)
    try:
        from sklearn import datasets
    except ImportError:
        raise ImportError(
            "Headrace holds no data sets. Install scikit-learn for its irises, or give data_path."
        ) from None
    return Dataset(*datasets.load_iris(return_X_y=True))


def load_boston(data_path: files.AnyPath | None = None) -> Dataset:
    """The Boston house prices, from a file as `load_csv_with_header` reads it."""
    if data_path is None:
        raise ValueError("Headrace holds no data sets. Give load_boston the file's data_path.")
    return load_csv_with_header(data_path, np.float64, np.float64)
