"""Finding a variable by its full name, or making it: the getter behind `get_variable`."""

from __future__ import annotations

import enum
import functools
import inspect
from collections.abc import Callable
from typing import Any

from headrace.base import dtypes, suggestions
from headrace.base.dtypes import DType
from headrace.base.shapes import TensorShape, as_shape
from headrace.graph import GraphKeys, colocate_with, convert_to_tensor, init_scope, name_scope
from headrace.graph.scopes import add_to_collection
from headrace.lib.variables import initializers
from headrace.lib.variables.partitioned import PartitionedVariable, Partitioner, cut_axis
from headrace.lib.variables.slices import PartitionInfo, SaveSliceInfo
from headrace.lib.variables.store import default_store
from headrace.lib.variables.variable import Variable, VariableAggregation, VariableSynchronization
from headrace.ops import array


class _ReuseMode(enum.Enum):
    AUTO_REUSE = 1


AUTO_REUSE = _ReuseMode.AUTO_REUSE


def accepts(function: Callable[..., Any], keyword: str) -> bool:
    """Whether `function` can be passed `keyword`."""
    parameters = inspect.signature(function).parameters
    return keyword in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())


def find_or_create(
    name: str,
    shape: Any = None,
    dtype: Any = dtypes.float32,
    initializer: Any = None,
    regularizer: Any = None,
    reuse: Any = None,
    trainable: bool | None = None,
    collections: Any = None,
    caching_device: Any = None,
    partitioner: Partitioner | None = None,
    validate_shape: bool = True,
    use_resource: bool | None = None,
    constraint: Any = None,
    synchronization: Any = VariableSynchronization.AUTO,
    aggregation: Any = VariableAggregation.NONE,
) -> Any:
    """The variable of this full name. It is the `getter` that custom getters are given."""
    store = default_store()
    shape, dtype = as_shape(shape), dtypes.as_dtype(dtype or dtypes.float32).base_dtype
    get = functools.partial(
        _single,
        dtype=dtype,
        reuse=reuse,
        regularizer=regularizer,
        trainable=trainable,
        collections=collections,
        caching_device=caching_device,
        validate_shape=validate_shape,
        use_resource=use_resource,
        constraint=constraint,
        synchronization=synchronization,
        aggregation=aggregation,
    )
    if name in store.partitioned and (reuse or partitioner is not None):
        found = _reused(store.partitioned[name], name, shape, dtype, reuse)
        wanted = partitioner and _partitions(partitioner, name, found.shape, dtype)
        if wanted and wanted != found._partitions:
            raise ValueError(
                f"Trying to reuse partitioned variable {name}, but specified partitions {wanted} "
                f"and found partitions {found._partitions}."
            )
        return found
    if partitioner is not None and shape.rank != 0:
        if name in store.shared:
            raise ValueError(
                "A partitioner was provided, but an unpartitioned version of the variable was "
                f"found: {name}."
            )
        if reuse is True:
            raise _missing(name)
        store.partitioned[name] = _in_parts(get, name, shape, dtype, initializer, partitioner)
        return store.partitioned[name]
    if name in store.partitioned:
        raise ValueError(
            "No partitioner was provided, but a partitioned version of the variable was found: "
            f"{name}/part_0. Set reuse=True to share it."
        )
    return get(name, shape, initializer)


class VariableStore:
    """The default graph's shared variables, as programs that reach past the scopes expect them."""

    def __init__(self) -> None:
        self._vars, self._partitioned_vars = default_store().shared, default_store().partitioned

    def get_variable(self, name: str, *args: Any, reuse: Any = None, **kwargs: Any) -> Any:
        """The variable of this full name. Without `reuse`, it may be old or new."""
        reuse = AUTO_REUSE if reuse is None else reuse
        return find_or_create(name, *args, **kwargs | {"reuse": reuse})


def _missing(name: str) -> ValueError:
    message = (
        f"Variable {name} does not exist, or was not created with tf.get_variable(). The scope "
        "has reuse=True; use reuse=tf.AUTO_REUSE to create what is missing."
    )
    return ValueError(suggestions.with_similar(message, "variables", name, default_store().shared))


def _reused(found: Any, name: str, shape: TensorShape, dtype: DType, reuse: Any) -> Any:
    if not reuse:
        first = next(iter(found)) if isinstance(found, PartitionedVariable) else found
        raise ValueError(
            f"Variable {name} already exists, disallowed. To share it, set reuse=True or "
            "reuse=tf.AUTO_REUSE on its scope; to start again, as when a notebook cell is run "
            f"twice, call tf.reset_default_graph(). It was made here:\n{first.op.origin()}"
        )
    if not shape.is_compatible_with(found.shape):
        raise ValueError(
            f"Trying to share variable {name}, but specified shape {shape} and found shape "
            f"{found.shape}."
        )
    if dtype is not found.dtype.base_dtype:
        raise ValueError(
            f"Trying to share variable {name}, but specified dtype {dtype.name} and found dtype "
            f"{found.dtype.name}."
        )
    return found


def _is_value(initializer: Any) -> bool:
    return initializer is not None and not callable(initializer)


def _single(
    name: str,
    shape: TensorShape,
    initializer: Any,
    part: PartitionInfo | None = None,
    *,
    dtype: DType,
    reuse: Any,
    regularizer: Any,
    **options: Any,
) -> Any:
    shared = default_store().shared
    if _is_value(initializer) and shape.rank is not None:
        raise ValueError("If initializer is a constant, do not specify shape.")
    if name in shared:
        return _reused(shared[name], name, shape, dtype, reuse)
    if reuse is True:
        raise _missing(name)
    value, value_dtype = _initial_value(name, shape, dtype, initializer, part)
    with name_scope(None):
        variable = shared[name] = Variable(value, name=name, dtype=value_dtype, **options)
    if regularizer:
        with init_scope(), colocate_with(variable), name_scope(f"{name}/Regularizer/"):
            if (loss := regularizer(variable)) is not None:
                add_to_collection(GraphKeys.REGULARIZATION_LOSSES, loss)
    return variable


def _initial_value(
    name: str, shape: TensorShape, dtype: DType, initializer: Any, part: PartitionInfo | None
) -> tuple[Any, DType | None]:
    """What `Variable` takes as its `initial_value` and `dtype`."""
    if _is_value(initializer):
        return initializer, None
    if initializer is None:
        if dtype.is_complex:
            raise ValueError(f"An initializer for variable {name} of {dtype.name} is required")
        initializer = initializers.GlorotUniform if dtype.is_floating else initializers.Zeros
    if isinstance(initializer, type):
        initializer = initializer()
    if shape.is_fully_defined():
        extra = {"partition_info": part} if accepts(initializer, "partition_info") else {}
        return lambda: initializer(shape.as_list(), dtype=dtype, **extra), dtype
    try:
        inspect.signature(initializer).bind()
    except TypeError:
        raise ValueError(
            f"Shape of a new variable ({name}) must be fully defined, but instead was {shape}. "
            "Pass its shape, or reuse=True on the scope if it should exist already."
        ) from None
    return initializer, None


def _partitions(partitioner: Any, name: str, shape: TensorShape, dtype: DType) -> list[int]:
    if not callable(partitioner):
        raise ValueError(f"Partitioner must be callable, but received: {partitioner}")
    if not shape.is_fully_defined():
        raise ValueError(
            f"Shape of a new partitioned variable ({name}) must be fully defined, but instead "
            f"was {shape}."
        )
    partitions = list(partitioner(shape=shape, dtype=dtype))
    if len(partitions) != shape.rank or not all(
        1 <= count <= max(1, int(size)) for count, size in zip(partitions, shape, strict=True)
    ):
        raise ValueError(
            f"Partitioner returned {partitions} for {name} of shape {shape}. It must give, for "
            "each axis, a number of parts from 1 to the size of that axis."
        )
    return partitions


def _in_parts(
    get: Callable[..., Any],
    name: str,
    shape: TensorShape,
    dtype: DType,
    initializer: Any,
    partitioner: Partitioner,
) -> PartitionedVariable:
    if _is_value(initializer):
        initializer = convert_to_tensor(initializer, preferred_dtype=dtype)
        shape, dtype = shape.merge_with(initializer.shape), initializer.dtype.base_dtype
    partitions = _partitions(partitioner, name, shape, dtype)
    whole, axis = [int(size) for size in shape], cut_axis(partitions)
    least, longer = divmod(whole[axis], partitions[axis])
    parts = []
    for index in range(partitions[axis]):
        offset, sizes = [0] * len(whole), list(whole)
        offset[axis], sizes[axis] = index * least + min(index, longer), least + (index < longer)
        part_name = f"{name}/part_{index}"
        if _is_value(initializer):
            with name_scope(f"{part_name}/PartitionedInitializer/"):
                part = get(part_name, as_shape(None), array.slice(initializer, offset, sizes))
        else:
            part = get(part_name, as_shape(sizes), initializer, PartitionInfo(whole, offset))
        part._set_save_slice_info(SaveSliceInfo(name, whole, offset, sizes))
        parts.append(part)
    return PartitionedVariable(name, shape, dtype, parts, partitions)
