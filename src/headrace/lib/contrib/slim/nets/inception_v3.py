"""Inception v3 (Szegedy and others, 2016)."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from headrace.graph import GraphKeys, Tensor
from headrace.lib.contrib import layers
from headrace.lib.contrib.framework import arg_scope
from headrace.lib.variables import initializers, variable_scope
from headrace.ops import array, nn

# A layer is written as its scope, which says what it is and its window, and then its width after a
# colon. A `/` halves the image, and a `+` joins layers that read the same input. A block is a list
# of branches.
_STEM = (
    "Conv2d_1a_3x3:32/ Conv2d_2a_3x3:32 Conv2d_2b_3x3:64 MaxPool_3a_3x3/ Conv2d_3b_1x1:80 "
    "Conv2d_4a_3x3:192 MaxPool_5a_3x3/"
)


def _at_35(pooled: int, fives: str, first: str = "0a") -> list[str]:
    return [
        "Conv2d_0a_1x1:64",
        f"Conv2d_{first}_1x1:48 {fives}_5x5:64",
        "Conv2d_0a_1x1:64 Conv2d_0b_3x3:96 Conv2d_0c_3x3:96",
        f"AvgPool_0a_3x3 Conv2d_0b_1x1:{pooled}",
    ]


def _at_17(n: int) -> list[str]:
    return [
        "Conv2d_0a_1x1:192",
        f"Conv2d_0a_1x1:{n} Conv2d_0b_1x7:{n} Conv2d_0c_7x1:192",
        f"Conv2d_0a_1x1:{n} Conv2d_0b_7x1:{n} Conv2d_0c_1x7:{n} Conv2d_0d_7x1:{n} "
        "Conv2d_0e_1x7:192",
        "AvgPool_0a_3x3 Conv2d_0b_1x1:192",
    ]


def _at_8(column: str) -> list[str]:
    return [
        "Conv2d_0a_1x1:320",
        f"Conv2d_0a_1x1:384 Conv2d_0b_1x3:384+Conv2d_{column}_3x1:384",
        "Conv2d_0a_1x1:448 Conv2d_0b_3x3:384 Conv2d_0c_1x3:384+Conv2d_0d_3x1:384",
        "AvgPool_0a_3x3 Conv2d_0b_1x1:192",
    ]


_BLOCKS = {
    "Mixed_5b": _at_35(32, "Conv2d_0b"),
    "Mixed_5c": _at_35(64, "Conv_1_0c", "0b"),
    "Mixed_5d": _at_35(64, "Conv2d_0b"),
    "Mixed_6a": [
        "Conv2d_1a_1x1:384/",
        "Conv2d_0a_1x1:64 Conv2d_0b_3x3:96 Conv2d_1a_1x1:96/",
        "MaxPool_1a_3x3/",
    ],
    "Mixed_6b": _at_17(128),
    "Mixed_6c": _at_17(160),
    "Mixed_6d": _at_17(160),
    "Mixed_6e": _at_17(192),
    "Mixed_7a": [
        "Conv2d_0a_1x1:192 Conv2d_1a_3x3:320/",
        "Conv2d_0a_1x1:192 Conv2d_0b_1x7:192 Conv2d_0c_7x1:192 Conv2d_1a_3x3:192/",
        "MaxPool_1a_3x3/",
    ],
    "Mixed_7b": _at_8("0b"),
    "Mixed_7c": _at_8("0c"),
}


def _scaled(depth: int, multiplier: float, least: int) -> int:
    if multiplier <= 0:
        raise ValueError("depth_multiplier is not greater than zero.")
    return max(int(depth * multiplier), least)


def _layer(net: Tensor, text: str, depth: Callable[[int], int], padding: str = "SAME") -> Tensor:
    if "+" in text:
        return array.concat([_layer(net, part, depth) for part in text.split("+")], 3)
    scope, _, width = text.removesuffix("/").partition(":")
    window = [int(size) for size in scope.rpartition("_")[2].split("x")]
    options = {"stride": 1, "padding": padding, "scope": scope}
    if text.endswith("/"):  # always 3x3, though two of the released names say 1x1
        window, options = [3, 3], {**options, "stride": 2, "padding": "VALID"}
    if width:
        return layers.conv2d(net, depth(int(width)), window, **options)
    return (layers.max_pool2d if "Max" in scope else layers.avg_pool2d)(net, window, **options)


def _block(net: Tensor, name: str, depth: Callable[[int], int]) -> Tensor:
    ends = []
    with variable_scope(name):
        for number, branch in enumerate(_BLOCKS[name]):
            with variable_scope(f"Branch_{number}"):
                ends.append(functools.reduce(lambda x, t: _layer(x, t, depth), branch.split(), net))
        return array.concat(ends, 3)


def inception_v3_base(
    inputs: Tensor,
    final_endpoint: str = "Mixed_7c",
    min_depth: int = 16,
    depth_multiplier: float = 1.0,
    scope: Any = None,
) -> tuple[Tensor, dict[str, Tensor]]:
    """The layers up to `final_endpoint`, and the output of each by name."""
    depth = functools.partial(_scaled, multiplier=depth_multiplier, least=min_depth)
    net, end_points = inputs, {}
    with variable_scope(scope, "InceptionV3", [inputs]):
        for text in [*_STEM.split(), *_BLOCKS]:
            name = text.removesuffix("/").partition(":")[0]
            if name in _BLOCKS:
                net = _block(net, name, depth)
            else:
                net = _layer(net, text, depth, "SAME" if name == "Conv2d_2b_3x3" else "VALID")
            end_points[name] = net
            if name == final_endpoint:
                return net, end_points
    raise ValueError(f"Unknown final endpoint {final_endpoint}. There are {list(end_points)}.")


def _within(net: Tensor, size: int) -> tuple[list[int], str]:
    """A window that fits a small image too, and how names write it."""
    window = [min(size, known or size) for known in net.shape.as_list()[1:3]]
    return window, "x".join(map(str, window))


def inception_v3(
    inputs: Tensor,
    num_classes: int = 1000,
    is_training: Any = True,
    dropout_keep_prob: Any = 0.8,
    min_depth: int = 16,
    depth_multiplier: float = 1.0,
    prediction_fn: Any = layers.softmax,
    spatial_squeeze: bool = True,
    reuse: Any = None,
    scope: Any = "InceptionV3",
) -> tuple[Tensor, dict[str, Tensor]]:
    """The logits, and the outputs of the blocks and of both heads by name."""
    depth = functools.partial(_scaled, multiplier=depth_multiplier, least=min_depth)

    def classify(net: Tensor, scope: str, **options: Any) -> Tensor:
        options.update(activation_fn=None, normalizer_fn=None, scope=scope)
        logits = layers.conv2d(net, num_classes, 1, **options)
        return array.squeeze(logits, [1, 2], name="SpatialSqueeze") if spatial_squeeze else logits

    def normal(stddev: float) -> dict[str, Any]:
        return {"weights_initializer": initializers.TruncatedNormal(0.0, stddev)}

    with (
        variable_scope(scope, "InceptionV3", [inputs], reuse=reuse) as opened,
        arg_scope([layers.batch_norm, layers.dropout], is_training=is_training),
    ):
        net, ends = inception_v3_base(inputs, "Mixed_7c", min_depth, depth_multiplier, opened)
        with variable_scope("AuxLogits"):
            aux = layers.avg_pool2d(ends["Mixed_6e"], 5, 3, "VALID", scope="AvgPool_1a_5x5")
            aux = _layer(aux, "Conv2d_1b_1x1:128", depth)
            window, text = _within(aux, 5)
            aux = layers.conv2d(
                aux, depth(768), window, padding="VALID", scope=f"Conv2d_2a_{text}", **normal(0.01)
            )
            ends["AuxLogits"] = classify(aux, "Conv2d_2b_1x1", **normal(0.001))
        with variable_scope("Logits"):
            window, text = _within(net, 8)
            net = layers.avg_pool2d(net, window, padding="VALID", scope=f"AvgPool_1a_{text}")
            ends["PreLogits"] = layers.dropout(net, dropout_keep_prob, scope="Dropout_1b")
            ends["Logits"] = logits = classify(ends["PreLogits"], "Conv2d_1c_1x1")
        ends["Predictions"] = prediction_fn(logits, scope="Predictions")
    return logits, ends


inception_v3.default_image_size = 299  # type: ignore[attr-defined]


def inception_v3_arg_scope(
    weight_decay: float = 0.00004,
    batch_norm_var_collection: str = "moving_vars",
    batch_norm_decay: float = 0.9997,
    batch_norm_epsilon: float = 0.001,
    updates_collections: Any = GraphKeys.UPDATE_OPS,
    use_fused_batchnorm: bool = True,
) -> dict[str, Any]:
    averages = {role: [batch_norm_var_collection] for role in ("moving_mean", "moving_variance")}
    with (
        arg_scope(
            [layers.conv2d, layers.fully_connected],
            weights_regularizer=layers.l2_regularizer(weight_decay),
        ),
        arg_scope(
            [layers.conv2d],
            weights_initializer=layers.variance_scaling_initializer(),
            activation_fn=nn.relu,
            normalizer_fn=layers.batch_norm,
            normalizer_params={
                "decay": batch_norm_decay,
                "epsilon": batch_norm_epsilon,
                "updates_collections": updates_collections,
                "fused": use_fused_batchnorm,
                "variables_collections": averages,
            },
        ) as scope,
    ):
        return scope
