"""Max and average pooling, and local response normalisation."""

import numpy as np
from oracle import case, floats, ints

TIES = ints(1, 4, 5, 2, high=2, dtype="float32")


def pools(function, *windows):
    return lambda tf, x: [getattr(tf.nn, function)(x, *window) for window in windows]


TILED, PADDED = (2, 2, "VALID"), ([1, 2, 3, 1], [1, 2, 3, 1], "SAME")
OVERLAPPING, GAPPED = (3, 2, "SAME"), ([1, 2], [2, 3], "VALID")
for kind in ("max", "avg"):
    plane = pools(kind + "_pool", TILED, PADDED, OVERLAPPING, GAPPED)
    case(kind, plane, floats(2, 5, 4, 2), order=2, fed_as="batch")
    # No window exceeds the input: there, TensorFlow's AvgPoolGrad is not AvgPool's derivative.
    large = pools(kind + "_pool", ([5, 6], 1, "VALID"), ([5, 6], 4, "SAME"))
    case(kind + "/large", large, floats(1, 5, 6, 1), fed_as="rank")
    volume = pools(kind + "_pool3d", TILED, ([1, 2, 3], [1, 1, 2], "SAME"))
    case(kind + "/3d", volume, floats(1, 2, 4, 3, 2), order=2)
    case(kind + "/empty", pools(kind + "_pool", TILED), floats(0, 2, 2, 1), order=0)
    case(kind + "/half", pools(kind + "_pool", OVERLAPPING), floats(1, 3, 3, 1, dtype="float16"))
    case(kind + "/small", pools(kind + "_pool", TILED), floats(1, 1, 2, 1), raises="Negative dim")
    case(kind + "/rank", pools(kind + "_pool", TILED), floats(2, 2, 1), raises="must be rank 4")

case("max/ties", pools("max_pool", TILED, OVERLAPPING), TIES)
case("max/ties_3d", pools("max_pool3d", TILED), ints(1, 2, 2, 4, 1, high=2, dtype="float32"))
case("max/integers", pools("max_pool", OVERLAPPING), ints(1, 3, 3, 1, low=-9, high=0))
case("max/channels", pools("max_pool", ([1, 1, 1, 2], [1, 1, 1, 2], "VALID")), TIES, order=0)
case("max/zero_window", pools("max_pool", (0, 1, "SAME")), TIES, raises=True)


@case("aliases", floats(1, 4, 2))
def _(tf, x):
    nn, image = tf.nn, x[..., None]
    return [
        nn.max_pool1d(x, 2, 1, "VALID"),
        nn.avg_pool1d(x, [3], [1, 2, 1], "SAME"),
        nn.max_pool2d(image, 2, 2, "SAME"),
        nn.avg_pool2d(image, 2, 2, "SAME"),
        nn.max_pool(None, 2, 2, "SAME", input=image, name="named"),
        *[pool(y, 2, 2, "SAME") for pool in (nn.max_pool_v2, nn.avg_pool_v2) for y in (x, image)],
    ]


@case("pool", floats(1, 5, 4, 1), fed_as="batch")
def _(tf, x):
    return [
        tf.nn.pool(x, [2, 3], "MAX", "SAME", strides=[2, 1]),
        tf.nn.pool(x, [2, 2], "AVG", "VALID", dilation_rate=[2, 3]),
        tf.nn.pool(x[..., 0], [2], "AVG", "SAME"),
        tf.nn.pool(x[..., 0], [2], "MAX", "VALID", dilations=[2], name="named"),
        tf.nn.pool(x[..., None], [2, 2, 1], "MAX", "VALID"),
    ]


case("pool/type", lambda tf, x: tf.nn.pool(x, [2, 2], "MIN", "SAME"), TIES, raises="supported")


@case("argmax", floats(2, 3, 4, 2))
def _(tf, x):
    pooled = tf.nn.max_pool_with_argmax(x, [1, 2, 2, 1], [1, 2, 2, 1], "SAME")
    whole = tf.nn.max_pool_with_argmax(
        x, [1, 2, 3, 1], [1, 1, 1, 1], "VALID", include_batch_in_index=True
    )
    return pooled.output, pooled.argmax, tuple(whole)


@case("fractional", np.round(floats(2, 7, 9, 1), 2), runs=2, order=1)
def _(tf, x):
    ratio, seeds = [1, 1.5, 2.2, 1], {"deterministic": True, "seed": 3, "seed2": 5}
    results = [
        tuple(tf.nn.fractional_max_pool(x, ratio, **seeds)),
        tuple(tf.nn.fractional_max_pool(x, ratio, True, True, **seeds)),
        tuple(tf.nn.fractional_avg_pool(x, ratio, True, **seeds)),
        tuple(tf.nn.fractional_avg_pool(x, ratio, overlapping=True, **seeds)),
    ]
    # TensorFlow's static shapes for the two sequences are one too short.
    return [(y, [tf.placeholder_with_default(e, [None]) for e in edges]) for y, *edges in results]


@case("lrn", floats(1, 2, 2, 6), rtol=1e-4)
def _(tf, x):
    return [
        tf.nn.lrn(x),
        tf.nn.lrn(x, 1, bias=2.0, alpha=0.3, beta=0.75, name="norm1"),
        tf.nn.local_response_normalization(x, 2, beta=1.3),
    ]
