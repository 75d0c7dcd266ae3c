"""The old methods and arguments of classes. Importing this adds them, so each class stays one."""

from typing import Any

from headrace.base import dtypes
from headrace.base.shapes import TensorShape
from headrace.graph.sparse import SparseTensor, SparseTensorValue
from headrace.lib.early.calls import also_takes
from headrace.lib.variables import initializers
from headrace.ops.control import TensorArray


def _initializer_or_value(kind: Any, *args: Any, **kwargs: Any) -> Any:
    """`zeros_initializer(shape)` was the zeros themselves."""
    first = args[0] if args else None
    if "shape" in kwargs or isinstance(first, list | tuple | TensorShape):
        return kind(dtypes.float32)(*args, **kwargs)
    return object.__new__(kind)


_ADDED: list[tuple[type, str, Any]] = [
    (initializers.Ones, "__new__", staticmethod(_initializer_or_value)),
    (initializers.Zeros, "__new__", staticmethod(_initializer_or_value)),
    (SparseTensor, "__init__", also_takes(SparseTensor.__init__, shape="dense_shape")),
    (
        SparseTensorValue,
        "__new__",
        staticmethod(also_takes(SparseTensorValue.__new__, shape="dense_shape")),
    ),
    (TensorArray, "pack", TensorArray.stack),
    (TensorArray, "unpack", TensorArray.unstack),
]
for _kind, _name, _value in _ADDED:
    setattr(_kind, _name, _value)
