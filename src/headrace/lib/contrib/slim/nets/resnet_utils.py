"""What both versions of ResNet share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from headrace.graph import GraphKeys, Tensor
from headrace.lib.contrib import layers
from headrace.lib.contrib.framework import add_arg_scope, arg_scope
from headrace.lib.contrib.layers import utils
from headrace.lib.variables import variable_scope
from headrace.ops import array, math, nn

#: The units in each of the four blocks, by depth.
_UNITS = {50: (3, 4, 6, 3), 101: (3, 4, 23, 3), 152: (3, 8, 36, 3), 200: (3, 24, 36, 3)}
_ROOT_STRIDE = 4

Outputs = tuple[Tensor, dict[str, Tensor]]


class Block(NamedTuple):
    """A run of units: `unit_fn` is called with each dict of `args`."""

    scope: str
    unit_fn: Callable[..., Tensor]
    args: list[dict[str, Any]]


def subsample(inputs: Tensor, factor: int, scope: str | None = None) -> Tensor:
    return inputs if factor == 1 else layers.max_pool2d(inputs, 1, stride=factor, scope=scope)


def conv2d_same(
    inputs: Tensor,
    num_outputs: int,
    kernel_size: int,
    stride: int,
    rate: int = 1,
    scope: Any = None,
) -> Tensor:
    """A convolution whose padding does not depend on whether the image's size is even."""
    if stride != 1:
        total = (kernel_size - 1) * rate
        margins = [total // 2, total - total // 2]
        inputs = array.pad(inputs, [[0, 0], margins, margins, [0, 0]])
    padding = "SAME" if stride == 1 else "VALID"
    return layers.conv2d(
        inputs, num_outputs, kernel_size, stride=stride, rate=rate, padding=padding, scope=scope
    )


@add_arg_scope
def stack_blocks_dense(
    net: Tensor, blocks: Sequence[Block], output_stride: Any = None, outputs_collections: Any = None
) -> Tensor:
    """Apply the blocks. Once `output_stride` is reached, units dilate instead of striding."""
    stride, rate = 1, 1
    for block in blocks:
        with variable_scope(block.scope, "block", [net]) as opened:
            for number, unit in enumerate(block.args, 1):
                with variable_scope(f"unit_{number}", values=[net]):
                    if stride == output_stride:
                        net = block.unit_fn(net, rate=rate, **{**unit, "stride": 1})
                        rate *= unit.get("stride", 1)
                    else:
                        net = block.unit_fn(net, rate=1, **unit)
                        stride *= unit.get("stride", 1)
            utils.collect_named_outputs(outputs_collections, opened.name, net)
    if output_stride not in (None, stride):
        raise ValueError("The target output_stride cannot be reached.")
    return net


def resnet_arg_scope(
    weight_decay: float = 0.0001,
    batch_norm_decay: float = 0.997,
    batch_norm_epsilon: float = 1e-5,
    batch_norm_scale: bool = True,
) -> dict[str, Any]:
    with (
        arg_scope(
            [layers.conv2d],
            weights_regularizer=layers.l2_regularizer(weight_decay),
            weights_initializer=layers.variance_scaling_initializer(),
            activation_fn=nn.relu,
            normalizer_fn=layers.batch_norm,
        ),
        arg_scope(
            [layers.batch_norm],
            decay=batch_norm_decay,
            epsilon=batch_norm_epsilon,
            scale=batch_norm_scale,
            updates_collections=GraphKeys.UPDATE_OPS,
        ),
        arg_scope([layers.max_pool2d], padding="SAME") as scope,
    ):
        return scope


def bottleneck_block(unit: Any, scope: str, base_depth: int, num_units: int, stride: int) -> Block:
    """A block whose last unit strides."""
    sizes = {"depth": base_depth * 4, "depth_bottleneck": base_depth}
    return Block(scope, unit, [{**sizes, "stride": x} for x in [*[1] * (num_units - 1), stride]])


def build(
    version: int,
    unit: Any,
    inputs: Tensor,
    blocks: Sequence[Block],
    num_classes: int | None = None,
    is_training: Any = True,
    global_pool: bool = True,
    output_stride: int | None = None,
    include_root_block: bool = True,
    reuse: Any = None,
    scope: Any = None,
) -> Outputs:
    """Version 2 normalizes before each convolution, and version 1 after."""
    bare: dict[str, Any] = {"activation_fn": None, "normalizer_fn": None}
    with variable_scope(scope, f"resnet_v{version}", [inputs], reuse=reuse) as opened:
        ends = f"{opened.original_name_scope}_end_points"
        with (
            arg_scope([layers.conv2d, unit, stack_blocks_dense], outputs_collections=ends),
            arg_scope([] if is_training is None else [layers.batch_norm], is_training=is_training),
        ):
            net = inputs
            if include_root_block:
                if output_stride is not None:
                    if output_stride % _ROOT_STRIDE:
                        raise ValueError("The output_stride needs to be a multiple of 4.")
                    output_stride //= _ROOT_STRIDE
                with arg_scope([layers.conv2d], **bare if version == 2 else {}):
                    net = conv2d_same(net, 64, 7, stride=2, scope="conv1")
                net = layers.max_pool2d(net, 3, stride=2, scope="pool1")
            net = stack_blocks_dense(net, blocks, output_stride)
            if version == 2:
                net = layers.batch_norm(net, activation_fn=nn.relu, scope="postnorm")
            if global_pool:
                net = math.reduce_mean(net, [1, 2], name="pool5", keepdims=True)
            if num_classes is not None:
                net = layers.conv2d(net, num_classes, 1, scope="logits", **bare)
            end_points = utils.convert_collection_to_dict(ends)
            if num_classes is not None:
                end_points["predictions"] = layers.softmax(net, scope="predictions")
            return net, end_points


def of_depth(network: Any, block: Any, depth: int) -> Callable[..., Outputs]:
    """The published network with that many layers."""
    name = f"{network.__name__}_{depth}"

    def published(
        inputs: Tensor,
        num_classes: int | None = None,
        is_training: Any = True,
        global_pool: bool = True,
        output_stride: int | None = None,
        reuse: Any = None,
        scope: Any = name,
    ) -> Outputs:
        blocks = [
            block(f"block{index + 1}", 64 << index, units, 1 if index == 3 else 2)
            for index, units in enumerate(_UNITS[depth])
        ]
        options = num_classes, is_training, global_pool, output_stride
        return network(inputs, blocks, *options, reuse=reuse, scope=scope)

    published.__name__ = published.__qualname__ = name
    published.__doc__ = f"`{network.__name__}` with the published blocks for {depth} layers."
    return published
