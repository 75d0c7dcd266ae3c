from pathlib import Path

import pytest
from formats.exchange import samples
from headrace.base import dtypes


@pytest.fixture
def from_tensorflow():
    """The folder of files that exchange.py had TensorFlow 1.15.5 write."""
    return Path(__file__).with_name("from_tensorflow")


@pytest.fixture
def tensors():
    return samples(lambda name: dtypes.as_dtype(name).numpy)
