"""Results as JSON data. An array is `{"array": dtype, "shape": [...], "data": [...]}`."""

import math
from collections.abc import Mapping

import numpy as np

MAX_ELEMENTS = 10_000  # recordings live in git


def is_a(value, class_name):
    """`isinstance` by name, which serves for the classes of both implementations."""
    return any(cls.__name__ == class_name for cls in type(value).__mro__)


def leaves(nest, path="out"):
    """Yields (path, leaf). An empty container is a leaf."""
    if isinstance(nest, Mapping) and nest:
        for key in sorted(nest, key=str):
            yield from leaves(nest[key], f"{path}.{key}")
    elif isinstance(nest, tuple) and hasattr(nest, "_fields"):
        yield from leaves(dict(zip(nest._fields, nest)), path)
    elif (isinstance(nest, (list, tuple)) and nest) or is_a(nest, "PartitionedVariable"):
        for index, child in enumerate(nest):
            yield from leaves(child, f"{path}[{index}]")
    else:
        yield path, nest


def static_shape(shape):
    return None if shape.ndims is None else shape.as_list()


def encode(value, with_data=True):
    """Encodes a plain value, or a nest of them."""
    if isinstance(value, (bytes, str)):  # before NumPy's scalars, some of which are these too
        return {"bytes": value.decode("latin-1")} if isinstance(value, bytes) else str(value)
    if isinstance(value, (np.ndarray, np.generic)):
        return encode_array(value, with_data)
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, (float, complex)):
        return {**encode_array(value, with_data), "array": type(value).__name__}
    if isinstance(value, Mapping):
        return {"dict": {str(key): encode(value[key], with_data) for key in sorted(value, key=str)}}
    if isinstance(value, (list, tuple)):
        return [encode(child, with_data) for child in value]
    if is_a(value, "TensorShape"):
        return {"TensorShape": static_shape(value)}
    if is_a(value, "Dimension"):
        return {"Dimension": value.value}
    if is_a(value, "DType"):
        return {"DType": value.name}
    raise TypeError(f"The oracle cannot record a {type(value).__name__}: {value!r}")


def encode_array(value, with_data=True):
    array = np.array(value, dtype=object if isinstance(value, (bytes, str)) else None)
    dtype = {"S": "bytes", "U": "str"}.get(array.dtype.kind, array.dtype.name)
    encoded = {"array": dtype, "shape": list(array.shape)}
    if with_data:
        if array.size > MAX_ELEMENTS:
            raise ValueError(f"A result of shape {array.shape} is too large to record")
        encoded["data"] = _elements(array.ravel())
    return encoded


def _elements(flat):
    if flat.dtype.name == "bfloat16":
        flat = flat.astype(np.float32)
    if flat.dtype.kind == "c":
        flat = flat.view(flat.real.dtype)
    if flat.dtype.kind == "f":
        # `str` gives the fewest digits that identify the number in its own precision.
        return [float(str(x)) if math.isfinite(x) else str(float(x)) for x in flat]
    return [encode(element) for element in flat.tolist()]
