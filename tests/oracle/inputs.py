"""Seeded inputs. Each maker takes a shape as its positional arguments, and returns an array."""

import zlib

import numpy as np

# RandomState, unlike Generator, draws the same numbers in every version of NumPy.
_random = np.random.RandomState(0)


def seed_of(text):
    return zlib.crc32(text.encode())


def reseed(text):
    """Restarts the stream, so that editing a case leaves the inputs of distant ones alone."""
    _random.seed(seed_of(text))


def floats(*shape, low=-2.0, high=2.0, dtype="float32"):
    return np.asarray(_random.uniform(low, high, shape)).astype(dtype)


def positive(*shape, low=0.25, high=3.0, dtype="float32"):
    return floats(*shape, low=low, high=high, dtype=dtype)


def ints(*shape, low=0, high=10, dtype="int32"):
    """Integers from `low` up to, and not including, `high`."""
    return np.asarray(_random.randint(low, high, shape, dtype=np.int64)).astype(dtype)


def bools(*shape):
    return ints(*shape, high=2, dtype="bool")


def complexes(*shape, low=-2.0, high=2.0, dtype="complex64"):
    real, imaginary = floats(2, *shape, low=low, high=high, dtype="float64")
    return np.asarray(real + 1j * imaginary).astype(dtype)


def as_input(value):
    """An array of the dtype that TensorFlow gives to `value`."""
    array = np.asarray(value)
    if array.dtype.kind in "SU":
        return np.array(value, dtype=object)
    if isinstance(value, (np.ndarray, np.generic)):
        return array
    narrow = {"f": np.float32, "i": np.int32}.get(array.dtype.kind)
    return array if narrow is None else np.array(value, dtype=narrow)
