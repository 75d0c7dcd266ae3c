"""ResNet (He and others, 2015)."""

from __future__ import annotations

from typing import Any

from headrace.graph import Tensor
from headrace.lib.contrib import layers
from headrace.lib.contrib.framework import add_arg_scope
from headrace.lib.contrib.layers import utils
from headrace.lib.contrib.slim.nets import resnet_utils
from headrace.lib.contrib.slim.nets.resnet_utils import Block, Outputs
from headrace.lib.signatures import like
from headrace.lib.variables import variable_scope
from headrace.ops import nn

resnet_arg_scope = resnet_utils.resnet_arg_scope


@add_arg_scope
def bottleneck(
    inputs: Tensor,
    depth: int,
    depth_bottleneck: int,
    stride: int,
    rate: int = 1,
    outputs_collections: Any = None,
    scope: Any = None,
) -> Tensor:
    with variable_scope(scope, "bottleneck_v1", [inputs]) as opened:
        if depth == utils.last_dimension(inputs.shape, min_rank=4):
            shortcut = resnet_utils.subsample(inputs, stride, "shortcut")
        else:
            shortcut = layers.conv2d(
                inputs, depth, 1, stride=stride, scope="shortcut", activation_fn=None
            )
        net = layers.conv2d(inputs, depth_bottleneck, 1, stride=1, scope="conv1")
        net = resnet_utils.conv2d_same(net, depth_bottleneck, 3, stride, rate, "conv2")
        net = layers.conv2d(net, depth, 1, stride=1, scope="conv3", activation_fn=None)
        return utils.collect_named_outputs(
            outputs_collections, opened.name, nn.relu(shortcut + net)
        )


def resnet_v1_block(scope: str, base_depth: int, num_units: int, stride: int) -> Block:
    return resnet_utils.bottleneck_block(bottleneck, **locals())


@like(resnet_utils.build, "version", "unit")
def resnet_v1(**given: Any) -> Outputs:
    """The last layer, and the outputs of all layers by name."""
    return resnet_utils.build(1, bottleneck, **given)


resnet_v1_50 = resnet_utils.of_depth(resnet_v1, resnet_v1_block, 50)
resnet_v1_101 = resnet_utils.of_depth(resnet_v1, resnet_v1_block, 101)
resnet_v1_152 = resnet_utils.of_depth(resnet_v1, resnet_v1_block, 152)
resnet_v1_200 = resnet_utils.of_depth(resnet_v1, resnet_v1_block, 200)
