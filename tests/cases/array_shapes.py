"""Shapes, filling, reshaping, joining, tiling, padding and reversing."""

import numpy as np
from oracle import bools, case, complexes, floats, freeform, ints

WORDS = [["a", "b", "c"], ["d", "", "f"]]


@case("shape", floats(2, 3), floats(4))
def _(tf, x, y):
    wide = tf.shape(x, out_type=tf.int64), tf.size(x, out_type=tf.int64)
    broadcast = tf.broadcast_dynamic_shape(tf.shape(x), [5, 1, 1])
    return tf.shape(x), tf.size(x), tf.rank(x), tf.shape_n([x, y]), wide, tf.shape(1.0), broadcast


@case("shape/arithmetic_folds", floats(2, 3, 4))
def _(tf, x):
    sizes = tf.shape(x)
    rows, columns, depth = tf.unstack(sizes, 3)
    return [
        tf.reshape(x, [sizes[0], -1]),
        tf.reshape(x, [rows, 12]),
        tf.reshape(x, [-1, columns * depth]),
        tf.reshape(x, tf.concat([sizes[:2], [2, 2]], 0)),
        tf.zeros([sizes[0], 5]),
        tf.fill(sizes[1:], 1.0),
        tf.tile([[1.0, 2]], [sizes[0], 2]),
        tf.ones(tf.stack([sizes[0], x.shape[2].value or 4])),
    ]


@freeform("shape/static")
def _(tf):
    both = tf.broadcast_static_shape(tf.TensorShape([None, 1, 3]), tf.TensorShape([2, None]))
    sparse = tf.sparse_placeholder(tf.float32, [2, 3])
    return both, tf.get_static_value(tf.size(tf.zeros([2, 3]))), sparse.shape, sparse.indices.shape


case("shape/ensure", lambda tf, x: tf.ensure_shape(x, [None, 3]), floats(2, 3), fed_as="rank")
case(
    "shape/ensure_fails",
    lambda tf, x: tf.ensure_shape(x, [3]),
    floats(2),
    fed_as="dims",
    raises=True,
)


@case("identities", floats(2), ints(2))
def _(tf, x, y):
    default = tf.placeholder_with_default(x, [None])
    gated = tf.tuple([x, y])
    return tf.identity_n([x, y]), tf.guarantee_const(y), default, gated, tf.stop_gradient(x)


@case("fill", 1.5, [2, 3])
def _(tf, value, sizes):
    plain = [tf.zeros([2, 1]), tf.ones((2,), tf.int64), tf.zeros(3), tf.ones([]), tf.zeros([0, 2])]
    kinds = [tf.zeros([2], dtype) for dtype in (tf.bool, tf.string, tf.complex64, tf.float16)]
    large = tf.reduce_sum(tf.ones([40, 50]))
    fed = tf.zeros(sizes), tf.ones(sizes, tf.bool), tf.fill(sizes, value)
    return plain, kinds, large, fed, tf.fill([2], "a"), tf.zeros(tf.TensorShape([1, 2]))


@case("fill/like", floats(2, 3), WORDS)
def _(tf, x, words):
    zeros = [tf.zeros_like(x), tf.zeros_like(x, tf.int32), tf.zeros_like(x, optimize=False)]
    ones = [tf.ones_like(x), tf.ones_like(x, tf.bool), tf.ones_like([1, 2], name="named")]
    return zeros, ones, tf.zeros_like(words)


case("fill/negative", lambda tf: tf.fill([-1], 0), raises=True)
case("fill/negative_fed", lambda tf, n: tf.zeros([n]), -1, raises=True)
case("fill/vector_value", lambda tf: tf.fill([2], [1, 2]), raises=True)
case("fill/none", lambda tf: tf.zeros([None, 2]), raises=True)
case("fill/partial_shape", lambda tf, x: tf.ones(x.shape), floats(2), fed_as="dims", raises=True)


@case("one_hot", [[0, 2], [-1, 3]], 3)
def _(tf, ids, depth):
    typed = tf.one_hot(ids, 3, dtype=tf.int32), tf.one_hot(ids, 3, True, False)
    values = tf.one_hot(ids, 3, 5.0, -1.0, axis=0), tf.one_hot(ids, 2, "y", "n", axis=1)
    narrow = tf.one_hot(tf.cast(ids, tf.uint8), 3), tf.one_hot(ids, 2, 0.9, dtype=tf.float32)
    return tf.one_hot(ids, depth), typed, values, narrow, tf.one_hot(1, 2), tf.one_hot([], 2)


case("one_hot/floats", lambda tf, x: tf.one_hot(x, 2), floats(2), raises=True)
case("one_hot/mixed", lambda tf, x: tf.one_hot(x, 2, 1.0, 0), ints(2), raises=True)


@case("sequence_mask", [1, 3, 0], [[2], [1]])
def _(tf, x, grid):
    return tf.sequence_mask(x), tf.sequence_mask(x, 2, tf.float32), tf.sequence_mask(grid, x[1])


@case("reshape", floats(2, 1, 6), [3, -1], order=2)
def _(tf, x, sizes):
    flat = tf.reshape(x, [-1]), tf.reshape(x, sizes), tf.reshape(x, np.int64([4, 3]))
    grown = [tf.expand_dims(x, 0), tf.expand_dims(x, -1), tf.expand_dims(x, dim=[1])]
    shrunk = [tf.squeeze(x), tf.squeeze(x, 1), tf.squeeze(x, squeeze_dims=[-2])]
    return flat, grown, shrunk, tf.reshape(x * x, (2, 2, -1))


case("reshape/batch", lambda tf, x: tf.reshape(x, [-1, 6]), floats(2, 3, 2), fed_as="batch")
case("reshape/empty", lambda tf, x: tf.reshape(x, [-1, 2, 3]), floats(0, 6), fed_as="batch")
case(
    "reshape/empty_rows",
    lambda tf, x: [tf.reshape(x, [-1]), tf.reshape(x, [2, -1]), tf.reshape(x, [0, -1])],
    floats(2, 0),
    fed_as="batch",
)
case("reshape/to_scalar", lambda tf, x: tf.reshape(x, []), floats(1, 1))
case("reshape/misfit", lambda tf, x: tf.reshape(x, [4]), floats(6), raises="Cannot reshape a")
case("reshape/indivisible", lambda tf, x: tf.reshape(x, [-1, 4]), floats(6), raises="divisible")
case(
    "reshape/misfit_at_run_time",
    lambda tf, x: tf.reshape(x, [-1, 4]),
    floats(6),
    fed_as="dims",
    raises="Input to reshape is a tensor with 6 values",
)
case("reshape/none", lambda tf, x: tf.reshape(x, [None, 2]), floats(6), raises=True)
case("reshape/float_sizes", lambda tf, x: tf.reshape(x, [3.0, 2]), floats(6), raises=True)
case("squeeze/wide", lambda tf, x: tf.squeeze(x, 0), floats(2), raises="Can not squeeze dim[0]")
case("expand_dims/far", lambda tf, x: tf.expand_dims(x, 2), floats(2), raises=True)


@case("transpose", floats(2, 3, 4), [1, 0, 2], complexes(2, 3))
def _(tf, x, order, z):
    turned = tf.transpose(x), tf.transpose(x, [0, 2, 1]), tf.transpose(x, order)
    return turned, tf.transpose(z, conjugate=True), tf.invert_permutation(order), tf.transpose(1.0)


case("transpose/short", lambda tf, x: tf.transpose(x, [1, 0]), floats(1, 2, 3), raises=True)
case("invert_permutation/repeat", lambda tf, x: tf.invert_permutation(x), [0, 0], raises=True)


@case("bitcast", [1.0, -2.0], ints(2, 4, high=255, dtype="uint8"), order=0)
def _(tf, x, raw):
    return tf.bitcast(x, tf.int32), tf.bitcast(x, tf.uint8), tf.bitcast(raw, tf.int32)


@case("concat", floats(2, 3), floats(2, 1), -1, order=2)
def _(tf, x, y, axis):
    joined = [tf.concat([x, y, x * x], 1), tf.concat((x, x), 0), tf.concat([y, x], axis)]
    mixed = tf.concat([x, [[1, 2, 3]]], axis=-2), tf.concat([[1], [2, 3]], 0)
    return joined, mixed, tf.concat([x], 0), tf.concat(x, 1), tf.concat([x, x[:, :0]], 1)


case("concat/dynamic", lambda tf, *x: tf.concat(x, 0), floats(2, 3), floats(1, 3), fed_as="rank")
case("concat/misfit", lambda tf, *x: tf.concat(x, 0), floats(2, 3), floats(2, 2), raises=True)
case(
    "concat/late",
    lambda tf, *x: tf.concat(x, 1),
    *[floats(2, 1), floats(1, 1)],
    fed_as="batch",
    raises=True,
)
case("concat/scalars", lambda tf, x: tf.concat([x, x], 0), 1.0, raises="Can't concatenate scalars")
case("concat/mixed_types", lambda tf, *x: tf.concat(x, 0), floats(2), ints(2), raises=True)


@case("concat/sliced_gradient", floats(2, 3), floats(3, 3))
def _(tf, x, y):
    return tf.gather(tf.concat([x, y * 2], 0), [4, 0, 4])


case("concat/sliced_columns", lambda tf, *x: tf.gather(tf.concat(x, 1), [1]), *floats(2, 2, 3))


@case("stack", floats(2, 3), floats(2, 3))
def _(tf, x, y):
    stacked = [
        tf.stack([x, y]),
        tf.stack([x, y], -1),
        tf.stack((x, y, x), axis=1),
        tf.stack([1, 2]),
    ]
    packed = tf.convert_to_tensor([[x[0, 0], 1], [2, y[1, 1]]]), tf.stack(x), tf.stack([])
    return stacked, packed, tf.unstack(x, 2), tf.unstack(y, 3, -1)[1]


case("stack/parallel", lambda tf, x: tf.parallel_stack([x, x]), floats(3), order=0)
case("stack/misfit", lambda tf, *x: tf.stack(x), floats(2), floats(3), raises=True)
case(
    "unstack/unknown", lambda tf, x: tf.unstack(x), floats(2), fed_as="dims", raises="Cannot infer"
)


@case("split", floats(4, 6), [2, 4])
def _(tf, x, sizes):
    even = tf.split(x, 2), tf.split(x, 3, -1)[1], tf.split(x, 1, axis=1)
    return even, tf.split(x, [1, -1, 2], 1), tf.split(x, sizes, 1, 2), tf.split(x, np.array([0, 4]))


case(
    "split/dynamic",
    lambda tf, x: tf.split(x, 2) + tf.split(x, [1, -1]),
    floats(4, 2),
    fed_as="dims",
)
case("split/uneven", lambda tf, x: tf.split(x, 2), floats(3), raises="evenly divisible")
case("split/late", lambda tf, x: tf.split(x, 2), floats(3), fed_as="dims", raises=True)
case("split/bad_sizes", lambda tf, x: tf.split(x, [1, 1]), floats(3), raises=True)


@case("tile", floats(2, 3), [2, 1], order=2)
def _(tf, x, counts):
    tiled = tf.tile(x * x, [2, 2]), tf.tile(x, counts), tf.tile(x, [0, 1])
    return tiled, tf.broadcast_to(x, [2, 2, 3]), tf.broadcast_to(x[:1], [4, 3])


case("tile/wrong_rank", lambda tf, x: tf.tile(x, [2]), floats(2, 3), raises=True)
case("broadcast_to/misfit", lambda tf, x: tf.broadcast_to(x, [2, 2]), floats(3), raises=True)


@case("repeat", floats(2, 3), [2, 0, 1], names=False, order=0)
def _(tf, x, counts):
    return tf.repeat(x, 2), tf.repeat(x, [1, 2], 0), tf.repeat(x, counts, -1), tf.repeat(x, 2, 1)


for name, call, words in [
    ("concat", lambda tf, x: tf.concat([x, x[:, 1:]], 0), "Dimensions of inputs should match"),
    ("stack", lambda tf, x: tf.stack([x, x[1:]]), "Shapes of all inputs must match"),
    ("split", lambda tf, x: tf.split(x, 2, 1), "Number of ways to split should evenly divide"),
    ("slice", lambda tf, x: tf.slice(x, [0, 1], [1, 3]), "Expected size[1] in [0, 2], but got 3"),
]:
    case(f"late_misfit/{name}", call, floats(2, 3), fed_as="dims", raises=words)

for name, call, words in [
    ("shapes", lambda tf, x: tf.stack([x, x[1:]]), "Dimension 0 in both shapes must be equal"),
    ("axis", lambda tf, x: tf.stack([x, x], 3), "axis = 3 not in [-3, 3)"),
    ("list", lambda tf, x: tf.concat([x, tf.shape(x)], 0), "that don't all match"),
    ("types", lambda tf, x: x * tf.size(x), "does not match type float32 of argument 'x'"),
    ("reverse", lambda tf, x: tf.reverse(x, [0, -2]), "axis 0 specified more than once"),
]:
    case(f"early_misfit/{name}", call, floats(2, 3), raises=words)


@case("meshgrid", floats(2), floats(3))
def _(tf, x, y):
    return tf.meshgrid(x, y), tf.meshgrid(x, y, x, indexing="ij"), tf.meshgrid(x)


@case("pad", floats(2, 3), [[1, 0], [0, 2]], order=2)
def _(tf, x, widths):
    mirrored = [tf.pad(x * x, [[1, 1], [2, 0]], mode) for mode in ("REFLECT", "symmetric")]
    filled = tf.pad(x, [[0, 0], [1, 1]], constant_values=7), tf.pad(x, widths, "SYMMETRIC")
    return tf.pad(x, [[1, 2], [0, 1]]), tf.pad(x, widths), mirrored, filled


case("pad/partly_known", lambda tf, x, n: tf.pad(x, [[1, 1], [0, n]]), floats(2, 3), 2)
case("pad/negative", lambda tf, x: tf.pad(x, [[-1, 0]]), floats(2), raises=True)
case("pad/too_wide", lambda tf, x: tf.pad(x, [[2, 0]], "REFLECT"), floats(2), raises=True)


@case("reverse", floats(2, 3, 2), [3, 1])
def _(tf, x, lengths):
    flipped = tf.reverse(x, [0, -1]), tf.reverse_v2(x, [1]), tf.reverse(x, [])
    rolled = tf.roll(x, 1, 1), tf.roll(x, [-1, 5], [0, -2]), tf.manip.roll(x, lengths, [1, 1])
    by_time = tf.reverse_sequence(tf.transpose(x, [1, 0, 2]), lengths, seq_dim=0, batch_dim=1)
    return flipped, rolled, tf.reverse_sequence(x, lengths, 1), by_time


case("reverse/twice", lambda tf, x: tf.reverse(x, [0, 0]), floats(2), raises=True)
case("reverse/long", lambda tf, *x: tf.reverse_sequence(*x, 1), floats(1, 2), [3], raises=True)


@case("strings", WORDS)
def _(tf, x):
    shaped = tf.reshape(x, [-1]), tf.transpose(x), tf.expand_dims(x, 0), tf.tile(x, [1, 2])
    cut = tf.unstack(x[0], 3), tf.split(x, 2), tf.stack([x[0, 0], "z"]), tf.concat([x, x], 1)
    padded = tf.pad(x, [[1, 0], [0, 0]]), tf.pad(x, [[0, 0], [0, 1]], constant_values="p")
    return shaped, cut, padded, tf.reverse(x, [1]), tf.reshape(x[:1, :1], []), tf.squeeze(x[:1, :1])


@case("bools", bools(2, 2))
def _(tf, x):
    return tf.concat([x, x], 0), tf.tile(x, [2, 1]), tf.pad(x, [[1, 0], [0, 0]]), tf.unstack(x, 2)


@case("blocks/batch", floats(1, 2, 3, 2))
def _(tf, x):
    paddings, crops = tf.required_space_to_batch_paddings([2, 3], [2, 2])
    deep, square = tf.space_to_batch_nd(x, [2, 2], paddings), tf.space_to_batch(x, paddings, 2)
    back = tf.batch_to_space_nd(deep, [2, 2], crops), tf.batch_to_space(square, [[1, 0], [0, 0]], 2)
    return paddings, crops, deep, square, back, tf.space_to_batch_nd(x, [2], [[0, 2]])


@case("blocks/depth", floats(1, 2, 4, 4))
def _(tf, x):
    return tf.space_to_depth(x, 2), tf.depth_to_space(x, 2)


case("blocks/indivisible", lambda tf, x: tf.space_to_depth(x, 2), floats(1, 3, 2, 1), raises=True)


@case("patches", floats(2, 4, 3, 2))
def _(tf, x):
    ones, twos = [1, 1, 1, 1], [1, 2, 2, 1]
    return [
        tf.extract_image_patches(x, twos, twos, ones, "SAME"),
        tf.extract_image_patches(x, sizes=twos, strides=ones, rates=twos, padding="VALID"),
    ]


@case("patches/volume", floats(2, 4, 3, 2))
def _(tf, x):
    volume = tf.reshape(x, [1, 2, 4, 3, 2])  # TensorFlow gets the rank wrong for unknown sizes
    return tf.extract_volume_patches(volume, [1, 2, 2, 1, 1], [1, 1, 3, 2, 1], "SAME")
