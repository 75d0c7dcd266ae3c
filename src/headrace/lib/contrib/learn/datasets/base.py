"""`tf.contrib.learn.datasets.base`."""

from headrace.lib.contrib.datasets.base import Dataset, Datasets, maybe_download
from headrace.lib.contrib.datasets.tables import (
    load_boston,
    load_csv,
    load_csv_with_header,
    load_csv_without_header,
    load_iris,
)

__all__ = [
    "Dataset", "Datasets", "load_boston", "load_csv", "load_csv_with_header",
    "load_csv_without_header", "load_iris", "maybe_download",
]  # fmt: skip
