"""ResNet with activations before the convolutions (He and others, 2016)."""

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
    with variable_scope(scope, "bottleneck_v2", [inputs]) as opened:
        bare: dict[str, Any] = {"activation_fn": None, "normalizer_fn": None}
        active = layers.batch_norm(inputs, activation_fn=nn.relu, scope="preact")
        if depth == utils.last_dimension(inputs.shape, min_rank=4):
            shortcut = resnet_utils.subsample(inputs, stride, "shortcut")
        else:
            shortcut = layers.conv2d(active, depth, 1, stride=stride, scope="shortcut", **bare)
        net = layers.conv2d(active, depth_bottleneck, 1, stride=1, scope="conv1")
        net = resnet_utils.conv2d_same(net, depth_bottleneck, 3, stride, rate, "conv2")
        net = layers.conv2d(net, depth, 1, stride=1, scope="conv3", **bare)
        return utils.collect_named_outputs(outputs_collections, opened.name, shortcut + net)


def resnet_v2_block(scope: str, base_depth: int, num_units: int, stride: int) -> Block:
    return resnet_utils.bottleneck_block(bottleneck, **locals())


@like(resnet_utils.build, "version", "unit")
def resnet_v2(**given: Any) -> Outputs:
    """The last layer, and the outputs of all layers by name."""
    return resnet_utils.build(2, bottleneck, **given)


resnet_v2_50 = resnet_utils.of_depth(resnet_v2, resnet_v2_block, 50)
resnet_v2_101 = resnet_utils.of_depth(resnet_v2, resnet_v2_block, 101)
resnet_v2_152 = resnet_utils.of_depth(resnet_v2, resnet_v2_block, 152)
resnet_v2_200 = resnet_utils.of_depth(resnet_v2, resnet_v2_block, 200)
