"""VGG (Simonyan and Zisserman, 2015), with convolutions for its dense layers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from headrace.graph import Tensor
from headrace.lib.contrib import layers
from headrace.lib.contrib.framework import arg_scope
from headrace.lib.contrib.layers import utils
from headrace.lib.variables import variable_scope
from headrace.lib.variables.initializers import ZEROS
from headrace.ops import array, nn

_WIDTHS = (64, 128, 256, 512, 512)


def vgg_arg_scope(weight_decay: float = 0.0005) -> dict[str, Any]:
    with (
        arg_scope(
            [layers.conv2d, layers.fully_connected],
            activation_fn=nn.relu,
            weights_regularizer=layers.l2_regularizer(weight_decay),
            biases_initializer=ZEROS,
        ),
        arg_scope([layers.conv2d], padding="SAME") as scope,
    ):
        return scope


def _vgg(name: str, *repetitions: int) -> Callable[..., Any]:
    def network(
        inputs: Tensor,
        num_classes: int = 1000,
        is_training: Any = True,
        dropout_keep_prob: Any = 0.5,
        spatial_squeeze: bool = True,
        scope: Any = name,
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """The logits, and the outputs of all layers by name."""
        dropout = {"keep_prob": dropout_keep_prob, "is_training": is_training}
        with variable_scope(scope, name, [inputs]) as opened:
            ends, net = f"{opened.original_name_scope}_end_points", inputs
            with arg_scope([layers.conv2d, layers.max_pool2d], outputs_collections=ends):
                for stage, (count, width) in enumerate(zip(repetitions, _WIDTHS, strict=True), 1):
                    net = layers.repeat(net, count, layers.conv2d, width, 3, scope=f"conv{stage}")
                    net = layers.max_pool2d(net, 2, scope=f"pool{stage}")
                net = layers.conv2d(net, 4096, 7, padding="VALID", scope="fc6")
                net = layers.dropout(net, scope="dropout6", **dropout)
                net = layers.conv2d(net, 4096, 1, scope="fc7")
                net = layers.dropout(net, scope="dropout7", **dropout)
                net = layers.conv2d(
                    net, num_classes, 1, activation_fn=None, normalizer_fn=None, scope="fc8"
                )
            end_points = utils.convert_collection_to_dict(ends)
            if spatial_squeeze:
                net = array.squeeze(net, [1, 2], name="fc8/squeezed")
                end_points[f"{opened.name}/fc8"] = net
            return net, end_points

    network.__name__ = network.__qualname__ = name
    network.default_image_size = 224  # type: ignore[attr-defined]
    return network


vgg_a = _vgg("vgg_a", 1, 1, 2, 2, 2)
vgg_d = vgg_16 = _vgg("vgg_16", 2, 2, 3, 3, 3)
vgg_e = vgg_19 = _vgg("vgg_19", 2, 2, 4, 4, 4)
