"""Layers without weights that reshape, resize, pool or merge their inputs."""

# Each `call` names its own arguments.
# mypy: disable-error-code="override"

from __future__ import annotations

import functools
from typing import Any

from headrace.base.shapes import TensorShape
from headrace.graph import Tensor
from headrace.lib.keras import arguments, backend
from headrace.lib.keras.base import Layer
from headrace.lib.keras.configs import declared
from headrace.ops import array, math

__all__ = [
    "Add", "Average", "Concatenate", "Dot", "GlobalAveragePooling1D", "GlobalAveragePooling2D",
    "GlobalAvgPool1D", "GlobalAvgPool2D", "GlobalMaxPool1D", "GlobalMaxPool2D",
    "GlobalMaxPooling1D", "GlobalMaxPooling2D", "Maximum", "Minimum", "Multiply", "Permute",
    "RepeatVector", "Reshape", "Subtract", "UpSampling1D", "UpSampling2D", "ZeroPadding1D",
    "ZeroPadding2D", "add", "average", "concatenate", "dot", "maximum", "minimum", "multiply",
    "subtract",
]  # fmt: skip


@declared
class Reshape(Layer):
    """Gives each example `target_shape`, in which one size may be -1."""

    target_shape: Any

    def call(self, inputs: Any) -> Tensor:
        sizes = list(self.target_shape)
        if -1 in sizes and (count := inputs.shape[1:].num_elements()) is not None:
            others = TensorShape([size for size in sizes if size != -1]).num_elements()
            sizes[sizes.index(-1)] = count // (others or 1)
        return array.reshape(inputs, [array.size_along(inputs, 0), *sizes])


@declared
class Permute(Layer):
    """Reorders the axes after the batch, which are numbered from 1."""

    dims: Any

    def call(self, inputs: Any) -> Tensor:
        return array.transpose(inputs, [0, *self.dims])


@declared
class RepeatVector(Layer):
    """Makes each vector a sequence of `n` copies."""

    n: int

    def call(self, inputs: Any) -> Tensor:
        return backend.repeat(inputs, self.n)


def _image_axes(data_format: str) -> list[int]:
    return [2, 3] if data_format == "channels_first" else [1, 2]


@declared
class UpSampling1D(Layer):
    """Repeats each step of a sequence."""

    size: int = 2

    def call(self, inputs: Any) -> Tensor:
        return backend.repeat_elements(inputs, self.size, 1)


@declared
class UpSampling2D(Layer):
    """Enlarges an image by whole factors."""

    size: Any = (2, 2)
    data_format: Any = None
    interpolation: str = "nearest"

    def _settle(self) -> None:
        self.size = arguments.sizes(self.size, 2, "size")
        kinds = "nearest", "bilinear"
        self.interpolation = arguments.choice(self.interpolation, "interpolation", *kinds)
        self.data_format = arguments.data_format(self.data_format)

    def call(self, inputs: Any) -> Tensor:
        factors = dict(zip(_image_axes(self.data_format), self.size, strict=True))
        if self.interpolation == "nearest":
            for axis, factor in factors.items():
                inputs = backend.repeat_elements(inputs, factor, axis)
            return inputs
        from headrace.ops.image import resize_bilinear

        size = [array.size_along(inputs, axis) * factor for axis, factor in factors.items()]
        is_first = self.data_format == "channels_first"
        images = array.transpose(inputs, [0, 2, 3, 1]) if is_first else inputs
        images = resize_bilinear(images, size, half_pixel_centers=True)
        return array.transpose(images, [0, 3, 1, 2]) if is_first else images


@declared
class ZeroPadding1D(Layer):
    """Adds zeros at the ends of a sequence."""

    padding: Any = 1

    def call(self, inputs: Any) -> Tensor:
        return array.pad(inputs, [(0, 0), arguments.sizes(self.padding, 2, "padding"), (0, 0)])


@declared
class ZeroPadding2D(Layer):
    """Adds zeros around an image."""

    padding: Any = (1, 1)
    data_format: Any = None

    def _settle(self) -> None:
        self.data_format = arguments.data_format(self.data_format)

    def call(self, inputs: Any) -> Tensor:
        both = [self.padding] * 2 if isinstance(self.padding, int) else self.padding
        given = dict(zip(_image_axes(self.data_format), both, strict=True))
        return array.pad(inputs, [arguments.sizes(given.get(i, 0), 2, "padding") for i in range(4)])


@declared
class _GlobalPooling(Layer):
    data_format: Any = None

    def _settle(self) -> None:
        self.data_format = arguments.data_format(self.data_format)


class GlobalMaxPooling1D(_GlobalPooling):
    """The maximum of each channel of a sequence."""

    def call(self, inputs: Any) -> Tensor:
        return math.reduce_max(inputs, _image_axes(self.data_format)[0])


class GlobalAveragePooling1D(_GlobalPooling):
    """The mean of the steps that are not padding."""

    def call(self, inputs: Any, mask: Any = None) -> Tensor:
        time = _image_axes(self.data_format)[0]
        if mask is None:
            return math.reduce_mean(inputs, time)
        weights = array.expand_dims(math.cast(mask, inputs.dtype), 3 - time)
        return math.reduce_sum(inputs * weights, time) / math.reduce_sum(weights, time)


class GlobalMaxPooling2D(_GlobalPooling):
    """The maximum of each channel of an image."""

    def call(self, inputs: Any) -> Tensor:
        return math.reduce_max(inputs, _image_axes(self.data_format))


class GlobalAveragePooling2D(_GlobalPooling):
    """The mean of each channel of an image."""

    def call(self, inputs: Any) -> Tensor:
        return math.reduce_mean(inputs, _image_axes(self.data_format))


GlobalMaxPool1D, GlobalAvgPool1D = GlobalMaxPooling1D, GlobalAveragePooling1D
GlobalMaxPool2D, GlobalAvgPool2D = GlobalMaxPooling2D, GlobalAveragePooling2D


class _Merge(Layer):
    """Combines a list of tensors. A step is padding if it is so in any of them."""

    _combine: Any

    def build(self, input_shape: Any) -> None:
        if not isinstance(input_shape, list | tuple):
            raise ValueError(f"A merge layer should be called on a list of inputs: {self.name}.")

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        masks = [each for each in mask or () if each is not None]
        return functools.reduce(math.logical_and, masks) if masks else None

    def call(self, inputs: Any) -> Tensor:
        rank = max(x.shape.rank or 0 for x in inputs)
        # The batch stays first: a tensor of lower rank gains its axes after it.
        aligned = [
            x[(slice(None), *[None] * (rank - r))] if 0 < (r := x.shape.rank or 0) < rank else x
            for x in inputs
        ]
        return functools.reduce(self._combine, aligned)


class Add(_Merge):
    """The sum of a list of tensors."""

    _combine = staticmethod(math.add)


class Subtract(_Merge):
    """The first of two tensors minus the second."""

    _combine = staticmethod(math.subtract)

    def call(self, inputs: Any) -> Tensor:
        if len(inputs) != 2:
            raise ValueError("A `Subtract` layer should be called on exactly 2 inputs")
        return super().call(inputs)


class Multiply(_Merge):
    """The elementwise product of a list of tensors."""

    _combine = staticmethod(math.multiply)


class Maximum(_Merge):
    """The elementwise maximum of a list of tensors."""

    _combine = staticmethod(math.maximum)


class Minimum(_Merge):
    """The elementwise minimum of a list of tensors."""

    _combine = staticmethod(math.minimum)


class Average(_Merge):
    """The elementwise mean of a list of tensors."""

    _combine = staticmethod(math.add)

    def call(self, inputs: Any) -> Tensor:
        return super().call(inputs) / len(inputs)


@declared
class Concatenate(_Merge):
    """Joins a list of tensors along an axis."""

    axis: int = -1

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        if mask is None or self.axis in (-1, len(inputs[0].shape) - 1):
            return super().compute_mask(inputs, mask)
        pairs = zip(inputs, mask, strict=True)
        masks = [array.ones_like(x[..., 0], "bool") if m is None else m for x, m in pairs]
        return array.concat(masks, self.axis % len(inputs[0].shape))

    def call(self, inputs: Any) -> Tensor:
        return array.concat(list(inputs), self.axis)


@declared
class Dot(_Merge):
    """`backend.batch_dot` of two tensors. With `normalize` it is their cosine."""

    axes: Any
    normalize: bool = False

    def compute_mask(self, inputs: Any, mask: Any = None) -> None:
        return None

    def call(self, inputs: Any) -> Tensor:
        axes = arguments.sizes(self.axes, 2, "axes")
        first, second = map(math.l2_normalize, inputs, axes) if self.normalize else inputs
        return backend.batch_dot(first, second, axes)


def _as_function(merge: type[_Merge]) -> Any:
    def function(inputs: Any, *args: Any, **kwargs: Any) -> Tensor:
        return merge(*args, **kwargs)(inputs)

    function.__name__, function.__doc__ = merge.__name__.lower(), merge.__doc__
    return function


add, subtract, multiply, average = map(_as_function, (Add, Subtract, Multiply, Average))
maximum, minimum, concatenate, dot = map(_as_function, (Maximum, Minimum, Concatenate, Dot))
