"""Variables that are stored in parts, and the rules for choosing how many."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from headrace.base import dtypes
from headrace.base.dtypes import DType
from headrace.base.shapes import TensorShape, as_shape
from headrace.graph import Tensor, name_scope
from headrace.graph.convert import register_tensor_conversion_function
from headrace.ops import array
from headrace.ops.basics import identity

Partitioner = Callable[..., Sequence[int]]


def cut_axis(partitions: Sequence[int]) -> int:
    """The one axis that has more than one part, or 0."""
    axes = [axis for axis, count in enumerate(partitions) if count > 1]
    if len(axes) > 1:
        raise ValueError(f"Can only slice a variable along one dimension: slicing is {partitions}")
    return axes[0] if axes else 0


class PartitionedVariable:
    """Several variables that are slices of one. As a tensor it is their concatenation."""

    def __init__(
        self, name: str, shape: Any, dtype: Any, variable_list: Any, partitions: Sequence[int]
    ) -> None:
        if not isinstance(variable_list, list | tuple):
            raise TypeError(f"variable_list is not a list or tuple: {variable_list}")
        if not variable_list or any(part._save_slice_info is None for part in variable_list):
            raise ValueError("variable_list must hold variables that each have a SaveSliceInfo.")
        self.name, self.shape, self.dtype = name, as_shape(shape), dtypes.as_dtype(dtype)
        if len(partitions) != self.shape.rank or min(partitions) < 1:
            raise ValueError(f"partitions {partitions} must be positive, one an axis of {shape}.")
        self._variable_list = sorted(variable_list, key=lambda v: v._save_slice_info.var_offset)
        self._partitions = list(partitions)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._variable_list)

    def __len__(self) -> int:
        return len(self._variable_list)

    def get_shape(self) -> TensorShape:
        return self.shape

    def _get_variable_list(self) -> list[Any]:
        return self._variable_list

    def _get_partitions(self) -> list[int]:
        return self._partitions

    def as_tensor(self) -> Tensor:
        """The whole value."""
        whole = self._variable_list[0]
        with name_scope(None):
            if len(self) > 1:
                with name_scope(f"{self.name}/ConcatPartitions/"):
                    whole = array.concat(self._variable_list, cut_axis(self._partitions))
            return identity(whole, self.name)

    def _update(self, method: str, value: Any, name: str | None, **options: Any) -> list[Any]:
        if isinstance(value, list | PartitionedVariable):
            pieces = list(value)
        else:
            axis = cut_axis(self._partitions)
            pieces = array.split(value, [int(part.shape[axis]) for part in self], axis)
        if len(pieces) != len(self):
            raise ValueError(f"{self.name} has {len(self)} parts, but got {len(pieces)} values.")
        return [
            getattr(part, method)(pieces[index], name=name and f"{name}_{index}", **options)
            for index, part in enumerate(self)
        ]

    def assign(
        self, value: Any, use_locking: Any = False, name: str | None = None, read_value: bool = True
    ) -> list[Any]:
        """Set each part, from a whole tensor or a list with a value for each."""
        return self._update("assign", value, name, use_locking=use_locking, read_value=read_value)

    def assign_add(
        self, value: Any, use_locking: Any = False, name: str | None = None, read_value: bool = True
    ) -> list[Any]:
        """Add to each part."""
        options = {"use_locking": use_locking, "read_value": read_value}
        return self._update("assign_add", value, name, **options)

    def assign_sub(
        self, value: Any, use_locking: Any = False, name: str | None = None, read_value: bool = True
    ) -> list[Any]:
        """Subtract from each part."""
        options = {"use_locking": use_locking, "read_value": read_value}
        return self._update("assign_sub", value, name, **options)


def _to_tensor(variable: PartitionedVariable, dtype: Any, name: Any, as_ref: bool) -> Tensor:
    if as_ref:
        raise NotImplementedError(
            f"{variable.name} is partitioned, so it has no one reference. Use its assign methods."
        )
    return variable.as_tensor()


register_tensor_conversion_function(PartitionedVariable, _to_tensor)


def _along(axis: int, count: Callable[[int, int, DType], int]) -> Partitioner:
    """A partitioner that cuts `axis` into `count(its size, all elements, dtype)` parts."""

    def partitioner(shape: Any, dtype: Any = None) -> list[int]:
        shape = as_shape(shape)
        if not -len(shape) <= axis < len(shape):
            raise ValueError(f"Can not partition variable along axis {axis} when shape is {shape}")
        shape.assert_is_fully_defined()
        size = int(shape[axis])
        partitions = [1] * len(shape)
        partitions[axis] = max(1, min(size, count(size, shape.num_elements(), dtype)))
        return partitions

    return partitioner


def _item_size(dtype: Any, string_size: int) -> int:
    dtype = dtypes.as_dtype(dtype).base_dtype
    return string_size if dtype is dtypes.string else dtype.size


def fixed_size_partitioner(num_shards: int, axis: int = 0) -> Partitioner:
    """Cuts `axis` into `num_shards` parts, or as many as it is long."""
    return _along(axis, lambda size, elements, dtype: num_shards)


def variable_axis_size_partitioner(
    max_shard_bytes: int,
    axis: int = 0,
    bytes_per_string_element: int = 16,
    max_shards: int | None = None,
) -> Partitioner:
    """Cuts `axis` into the fewest parts that are each within `max_shard_bytes`."""
    if max_shard_bytes < 1 or bytes_per_string_element < 1:
        raise ValueError("Both max_shard_bytes and bytes_per_string_element must be positive.")
    if max_shards and max_shards < 1:
        raise ValueError("max_shards must be positive.")

    def count(size: int, elements: int, dtype: DType) -> int:
        row_bytes = elements // max(1, size) * _item_size(dtype, bytes_per_string_element)
        rows = max(1, int(max_shard_bytes // max(1, row_bytes)))
        return min(-(-size // rows), max_shards or size)

    return _along(axis, count)


def min_max_variable_partitioner(
    max_partitions: int = 1,
    axis: int = 0,
    min_slice_size: int = 256 << 10,
    bytes_per_string_element: int = 16,
) -> Partitioner:
    """Cuts `axis` into up to `max_partitions` parts of about `min_slice_size` bytes or more."""

    def count(size: int, elements: int, dtype: DType) -> int:
        total = elements * _item_size(dtype, bytes_per_string_element)
        return min(max_partitions, int(-(-total // min_slice_size)))

    return _along(axis, count)


def parts(variable: Any) -> list[Any]:
    return list(variable) if isinstance(variable, PartitionedVariable) else [variable]
