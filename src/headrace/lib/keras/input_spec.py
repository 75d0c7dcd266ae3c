"""What a layer demands of its inputs."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from headrace.base import dtypes, nest
from headrace.base.shapes import TensorShape, as_shape, dimension_value


class InputSpec:
    """The dtype, rank and sizes that one input must have. What is None may be anything."""

    def __init__(
        self,
        dtype: Any = None,
        shape: Any = None,
        ndim: int | None = None,
        max_ndim: int | None = None,
        min_ndim: int | None = None,
        axes: dict[int, Any] | None = None,
    ) -> None:
        self.dtype = None if dtype is None else dtypes.as_dtype(dtype).name
        self.shape, self.ndim = shape, ndim if shape is None else len(shape)
        self.max_ndim, self.min_ndim, self.axes = max_ndim, min_ndim, axes or {}

    def get_config(self) -> dict[str, Any]:
        return dict(vars(self))

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> InputSpec:
        return cls(**config)

    def __repr__(self) -> str:
        given = [f"{key}={value}" for key, value in vars(self).items() if value not in (None, {})]
        return f"InputSpec({', '.join(given)})"

    def _unmet(self, tensor: Any) -> Iterator[str]:
        shape, rank = tensor.shape, tensor.shape.rank
        if self.dtype not in (None, tensor.dtype.base_dtype.name):
            yield f"expected dtype={self.dtype}, found dtype={tensor.dtype.name}"
        if rank is None:
            if (self.ndim, self.min_ndim, self.max_ndim) != (None, None, None):
                yield "its rank is undefined, but the layer requires a defined rank"
            return
        if self.ndim not in (None, rank):
            yield f"expected ndim={self.ndim}, found ndim={rank}"
        if self.max_ndim is not None and rank > self.max_ndim:
            yield f"expected max_ndim={self.max_ndim}, found ndim={rank}"
        if self.min_ndim is not None and rank < self.min_ndim:
            yield f"expected min_ndim={self.min_ndim}, found ndim={rank}"
        for axis, size in self.axes.items():
            if not shape[int(axis)].is_compatible_with(size):
                yield f"expected axis {axis} of input shape to have value {dimension_value(size)}"
        if not shape.is_compatible_with(self.shape):
            yield f"expected shape={as_shape(self.shape)}"


def check_inputs(input_spec: Any, inputs: Any, layer_name: str) -> None:
    """Raise ValueError unless each input meets its `InputSpec`."""
    if not input_spec:
        return
    specs, tensors = nest.flatten(input_spec), nest.flatten(inputs)
    if len(specs) != len(tensors):
        raise ValueError(
            f"Layer {layer_name} expects {len(specs)} inputs, but it received {len(tensors)}. "
            "Make a Python list into one tensor with tf.convert_to_tensor or tf.stack."
        )
    for index, (spec, tensor) in enumerate(zip(specs, tensors, strict=True)):
        if spec is not None and (problem := next(spec._unmet(tensor), None)):
            raise ValueError(
                f"Input {index} of layer {layer_name} is incompatible with the layer: {problem}. "
                f"Full shape received: {tensor.shape}"
            )


def known_size(
    shape: TensorShape, axis: int, layer_name: str, which: str = "channel dimension of the inputs"
) -> int:
    """The size along an axis, which a layer needs for its weights."""
    if (size := shape[axis].value) is None:
        raise ValueError(
            f"The {which} should be defined. Found `None`. Layer {layer_name} got shape "
            f"{shape}: give that size with set_shape or tf.reshape."
        )
    return size
