"""The tutorials' data sets, by name."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from headrace.lib.contrib.datasets import mnist
from headrace.lib.contrib.datasets.tables import load_boston, load_iris
from headrace.lib.contrib.learn.datasets import base

__all__ = ["DATASETS", "base", "load_boston", "load_dataset", "load_iris", "mnist"]

DATASETS: dict[str, Callable[[], Any]] = {
    "iris": load_iris,
    "boston": load_boston,
    "mnist": mnist.load_mnist,
}


def load_dataset(name: str, size: str = "small", test_with_fake_data: bool = False) -> Any:
    """The last two arguments are for "dbpedia" alone, which Headrace does not have."""
    if name not in DATASETS:
        raise ValueError(f"Name of dataset is not found: {name}. There are {list(DATASETS)}.")
    return DATASETS[name]()
