"""contrib's layers that rearrange, encode or rescale their inputs."""

from __future__ import annotations

from typing import Any

from headrace.base import dtypes
from headrace.graph import SparseTensor, Tensor, convert_to_tensor, name_scope
from headrace.lib import layers
from headrace.lib.contrib.framework import add_arg_scope, model_variable
from headrace.lib.contrib.layers.collecting import collect_named_outputs, get_variable_collections
from headrace.lib.contrib.layers.utils import last_dimension, layer_format
from headrace.lib.variables import initializers, variable_scope
from headrace.ops import array, gradients, math, nn


def _sizes(tensor: Tensor) -> list[Any]:
    known = tensor.shape.as_list()
    return [array.shape(tensor)[i] if size is None else size for i, size in enumerate(known)]


@add_arg_scope
def flatten(inputs: Any, outputs_collections: Any = None, scope: str | None = None) -> Tensor:
    """Joins all axes but the first."""
    with name_scope(scope, "Flatten", [inputs]) as name:
        outputs = layers.flatten(convert_to_tensor(inputs))
        return collect_named_outputs(outputs_collections, name, outputs)


@add_arg_scope
def one_hot_encoding(
    labels: Any,
    num_classes: Any,
    on_value: Any = 1.0,
    off_value: Any = 0.0,
    outputs_collections: Any = None,
    scope: str | None = None,
) -> Tensor:
    """`on_value` at each label's place along a new last axis, and `off_value` elsewhere."""
    with name_scope(scope, "OneHotEncoding", [labels, num_classes]) as name:
        outputs = array.one_hot(labels, num_classes, on_value, off_value)
        return collect_named_outputs(outputs_collections, name, outputs)


@add_arg_scope
def softmax(logits: Any, scope: Any = None) -> Tensor:
    """A softmax along the last axis."""
    with variable_scope(scope, "softmax", [logits]):
        logits = convert_to_tensor(logits)
        rows = array.reshape(logits, [-1, last_dimension(logits.shape, min_rank=2)])
        outputs = array.reshape(nn.softmax(rows), array.shape(logits))
        outputs.set_shape(logits.shape)
        return outputs


@add_arg_scope
def spatial_softmax(
    features: Any,
    temperature: Any = None,
    name: Any = None,
    variables_collections: Any = None,
    trainable: bool = True,
    data_format: str = "NHWC",
) -> Tensor:
    """Each channel's expected row and column, from -1 to 1, under a softmax over the image."""
    layout = layer_format(data_format, "NCHW", "NHWC")
    with variable_scope(name, "spatial_softmax"):
        if layout == "channels_last":
            features = array.transpose(features, [0, 3, 1, 2])
        _, channels, height, width = _sizes(features)
        if not isinstance(channels, int):
            raise ValueError("The num_channels dimension of the inputs should be defined.")
        temperature = model_variable(
            "temperature",
            shape=(),
            initializer=initializers.Constant(1.0 if temperature is None else temperature),
            collections=get_variable_collections(variables_collections, "temperature"),
            trainable=trainable,
        )
        grids = array.meshgrid(
            *(math.linspace(-1.0, 1.0, n) for n in (height, width)), indexing="ij"
        )
        attention = nn.softmax(array.reshape(features, [-1, height * width]) / temperature)
        points = math.matmul(attention, array.reshape(array.stack(grids, -1), [-1, 2]))
        return array.reshape(points, [-1, channels * 2])


@add_arg_scope
def maxout(inputs: Any, num_units: int, axis: int = -1, scope: Any = None) -> Tensor:
    """Splits `axis` into `num_units` groups, and keeps the largest of each."""
    with variable_scope(scope, "MaxOut", [inputs]):
        inputs = convert_to_tensor(inputs)
        if (features := inputs.shape[axis].value) is None or features % num_units:
            raise ValueError(
                f"number of features({features}) is not a multiple of num_units({num_units})"
            )
        sizes = _sizes(inputs)
        sizes[axis] = num_units
        return math.reduce_max(array.reshape(inputs, [*sizes, features // num_units]), -1)


@add_arg_scope
def unit_norm(inputs: Any, dim: int, epsilon: float = 1e-7, scope: Any = None) -> Tensor:
    """Scales to length 1 along the axis `dim`."""
    with variable_scope(scope, "UnitNorm", [inputs]):
        if not 0 <= dim < (inputs.shape.rank or 0):
            raise ValueError(
                f"dim must be positive but smaller than the input rank: {inputs.shape}"
            )
        return inputs / math.sqrt(epsilon + math.reduce_sum(math.square(inputs), dim, True))


@add_arg_scope
def dense_to_sparse(
    tensor: Any, eos_token: Any = 0, outputs_collections: Any = None, scope: Any = None
) -> SparseTensor:
    """The entries that are not `eos_token`."""
    with variable_scope(scope, "dense_to_sparse", [tensor]) as opened:
        tensor = convert_to_tensor(tensor)
        indices = array.where(math.not_equal(tensor, convert_to_tensor(eos_token, tensor.dtype)))
        shape = array.shape(tensor, out_type=dtypes.int64)
        outputs = SparseTensor(indices, array.gather_nd(tensor, indices), shape)
        return collect_named_outputs(outputs_collections, opened.name, outputs)


@add_arg_scope
def images_to_sequence(
    inputs: Any, data_format: str = "NHWC", outputs_collections: Any = None, scope: Any = None
) -> Tensor:
    """The rows of images as sequences: [width, batch * height, depth]."""
    is_last = layer_format(data_format, "NCHW", "NHWC") == "channels_last"
    with name_scope(scope, "ImagesToSequence", [inputs]) as name:
        columns = array.transpose(inputs, [2, 0, 1, 3] if is_last else [3, 0, 2, 1])
        width, batch, height, depth = _sizes(columns)
        outputs = array.reshape(columns, [width, batch * height, depth])
        return collect_named_outputs(outputs_collections, name, outputs)


@add_arg_scope
def sequence_to_images(
    inputs: Any,
    height: int,
    output_data_format: str = "channels_last",
    outputs_collections: Any = None,
    scope: Any = None,
) -> Tensor:
    """The inverse of `images_to_sequence`."""
    with name_scope(scope, "SequenceToImages", [inputs]) as name:
        width, _, depth = _sizes(inputs := convert_to_tensor(inputs))
        order = [1, 3, 2, 0] if output_data_format == "channels_first" else [1, 2, 0, 3]
        outputs = array.transpose(array.reshape(inputs, [width, -1, height, depth]), order)
        return collect_named_outputs(outputs_collections, name, outputs)


def scale_gradient(inputs: Any, gradient_multiplier: Any) -> Tensor:
    """The inputs, with their gradient multiplied on the way back."""

    @gradients.custom_gradient
    def scaled(x: Tensor) -> Any:
        return x, lambda grad: grad * gradient_multiplier

    return scaled(convert_to_tensor(inputs))
