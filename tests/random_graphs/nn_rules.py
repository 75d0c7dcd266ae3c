"""Convolutions, pooling, normalisation, losses and images."""

from random_graphs.writer import FLOATS, WIDE_FLOATS, is_fixed, listed, rule


def _images(g, rank=4, exact=False, dtypes=WIDE_FLOATS):
    """A batch with fixed channels, in which a window of three fits."""
    fitting = [
        x
        for x in g.visible()
        if x.dtype in dtypes and len(x.shape) == rank and (x.exact or not exact)
        if all(is_fixed(size) and size >= 3 for size in x.shape[1:-1])
        if is_fixed(x.shape[-1]) and x.shape[-1]
    ]
    if fitting and g.chance(0.8):
        return g.recent(fitting)
    extents = [g.between(3, 4 if rank == 5 else 7) for _ in range(rank - 2)]
    return g.source(g.one_of(*dtypes), [g.one_of(1, 2, "n"), *extents, g.between(1, 4)], exact)


def _windows(g, x):
    """A window, strides, a padding, and the extents that they give."""
    window = [g.between(1, 3) for _ in x.shape[1:-1]]
    strides = [g.one_of(1, 1, 2, 3) for _ in window]
    padding = g.one_of("SAME", "VALID")
    extents = [
        (size - (width if padding == "VALID" else 1)) // stride + 1
        for size, width, stride in zip(x.shape[1:-1], window, strides)
    ]
    return window, strides, padding, extents


@rule(4)
def convolution(g):
    x = _images(g, g.one_of(3, 4, 4, 4, 5))
    window, strides, padding, extents = _windows(g, x)
    depth = g.between(1, 3)
    kernel = g.shaped(x.dtype, [*window, x.shape[-1], depth])
    text = f"tf.nn.convolution({x}, {kernel}, '{padding}', {strides})"
    if g.chance(0.2):
        rates = [g.between(1, 2) for _ in window]
        text = f"tf.nn.convolution({x}, {kernel}, 'SAME', dilation_rate={rates})"
        extents = x.shape[1:-1]
    elif len(window) == 2 and g.chance(0.3):
        text = f"tf.nn.depthwise_conv2d({x}, {kernel}, {[1, strides[0], strides[0], 1]}, 'SAME')"
        extents, depth = [-(-size // strides[0]) for size in x.shape[1:3]], depth * x.shape[-1]
    g.add(text, x.dtype, [x.shape[0], *extents, depth], rounds=True)


@rule()
def transposed_convolution(g):
    x = _images(g)
    window, strides, padding, extents = _windows(g, x)
    y = g.shaped(x.dtype, [x.shape[0], *extents, 2])
    kernel = g.shaped(x.dtype, [*window, x.shape[-1], 2])
    arguments = f"{y}, {kernel}, {listed(x.shape)}, {[1, *strides, 1]}, '{padding}'"
    g.add(f"tf.nn.conv2d_transpose({arguments})", x.dtype, x.shape, rounds=True)


@rule(3)
def pooling(g):
    kind, rank = g.one_of("max", "avg"), g.one_of(4, 4, 4, 5)
    x = _images(g, rank, kind == "max", ("float32",))
    window, strides, padding, extents = _windows(g, x)
    name = f"{kind}_pool{'3d' * (rank == 5)}"
    text = f"tf.nn.{name}({x}, {[1, *window, 1]}, {[1, *strides, 1]}, '{padding}')"
    g.add(text, x.dtype, [x.shape[0], *extents, x.shape[-1]], rounds=kind == "avg")


@rule(2)
def batch_norm(g):
    x = _images(g, dtypes=("float32",))
    scale, offset = (g.shaped("float32", x.shape[-1:]) for _ in range(2))
    statistics = g.one_of("", f", {offset}, {scale} * {scale} + 1, is_training=False")
    output = 0 if statistics else g.one_of(0, 0, 1, 2)
    text = f"tf.nn.fused_batch_norm({x}, {scale}, {offset}{statistics}, epsilon=0.1)[{output}]"
    g.add(text, x.dtype, None if output else x.shape, rounds=True)


@rule(2)
def image(g):
    x = _images(g, dtypes=("float32",))
    batch, height, width, depth = x.shape
    size = [g.between(1, 8), g.between(1, 8)]
    method = g.one_of("bilinear", "nearest_neighbor", "bicubic")
    grid = g.one_of("", ", align_corners=True", ", half_pixel_centers=True")
    window, strides, padding, extents = _windows(g, x)
    patches = f"{[1, *window, 1]}, {[1, *strides, 1]}, [1] * 4, '{padding}'"
    even = f"{x}[:, :{height // 2 * 2}, :{width // 2 * 2}]"
    text, shape = g.one_of(
        *[(f"image.resize_{method}({x}, {g.hidden(size)}{grid})", [batch, *size, depth])] * 3,
        (f"image.resize_image_with_crop_or_pad({x}, *{size})", [batch, *size, depth]),
        (f"image.flip_left_right({x})", x.shape),
        (f"nn.lrn({x}, {g.between(0, 2)}, beta=0.75)", x.shape),
        (f"space_to_depth({even}, 2)", [batch, height // 2, width // 2, depth * 4]),
        (f"extract_image_patches({x}, {patches})", [batch, *extents, None]),
    )
    g.add(f"tf.{text}", x.dtype, shape, rounds=True)


@rule(3)
def last_axis(g):
    x = g.pick(FLOATS, range(1, 5))
    if len(x.shape) > 1 and g.chance(0.4):
        text = f"bias_add({x}, {g.shaped(x.dtype, x.shape[-1:])})"
    else:
        text = f"{g.one_of('softmax', 'log_softmax')}({x}, {g.one_of(-1, g.axis(len(x.shape)))})"
    g.add(f"tf.nn.{text}", x.dtype, x.shape, rounds=True)


@rule(3)
def loss(g):
    x = g.pick(WIDE_FLOATS, range(2, 4))
    y, rows = g.shaped(x.dtype, x.shape), x.shape[:-1]
    kind = g.one_of("sparse_softmax", "softmax", "sigmoid", "huber_loss", "mean_squared_error")
    if kind == "sparse_softmax":
        arguments, shape = f"(labels={g.indices(x.shape[-1], rows)}, logits={x})", rows
    elif kind == "softmax":
        arguments, shape = f"_v2(labels=tf.nn.softmax({y}), logits={x})", rows
    elif kind == "sigmoid":
        arguments, shape = f"(labels=tf.sigmoid({y}), logits={x} + 0.0371)", x.shape
    else:
        weights = g.shaped("float32", g.one_of((), x.shape, (*rows, 1)), exact=True)
        g.add(f"tf.losses.{kind}({y}, {x} + 0.0371, {weights})", "float32", [], rounds=True)
        return
    g.add(f"tf.nn.{kind}_cross_entropy_with_logits{arguments}", x.dtype, shape, rounds=True)
