"""The ops that bench/ops.py times, by family.

A case is a function of tensors, and a function that gives its arrays for the small size or the
large.
"""

import numpy as np

from workloads import tf

FAMILIES = {}
rng = np.random.RandomState()


def family(name):
    cases = FAMILIES[name] = {}

    def case(name, function, arrays, backward=True):
        cases[name] = function, arrays, backward

    return case


def normal(*shape):
    return rng.standard_normal(shape).astype("f")


def uniform(*shape):
    return rng.uniform(0.1, 0.9, shape).astype("f")


def ids(limit, *shape):
    return rng.randint(limit, size=shape).astype(np.int32)


def sized(small, large, arrays):
    """`arrays` takes the sizes, or the one size."""
    return lambda is_large: arrays(*np.ravel(large if is_large else small).tolist())


def matrices(count=1, make=normal):
    return sized((24, 50), (700, 900), lambda *shape: [make(*shape) for _ in range(count)])


def with_rows(arrays):
    """Of a number of rows, and a width."""
    return sized((90, 12), (30000, 40), arrays)


def images(channels=24, make=normal):
    return sized((2, 12), (12, 50), lambda batch, side: [make(batch, side, side, channels)])


def last(x):
    return int(x.shape[-1])


case = family("elementwise")
for name in ("add", "multiply", "divide", "maximum", "pow", "squared_difference", "less"):
    case(name, getattr(tf.math, name), matrices(2, uniform))
for name in ("exp", "log", "rsqrt", "sin", "erf", "lgamma", "floor"):
    case(name, getattr(tf.math, name), matrices(1, uniform), name != "floor")
case("broadcast", lambda x: x * x[0] + x[:, :1], matrices())
case("clip", lambda x: tf.clip_by_value(x, -1, 1), matrices())
case("select", lambda x, y: tf.where(x > 0, x, y), matrices(2))
case("cast", lambda x: tf.cast(x * 9, tf.int32), matrices())
case("integers", lambda x: x // 7 + x % 5, matrices(1, lambda *shape: ids(999, *shape)))
case("add_n", lambda *xs: tf.add_n(xs), matrices(4))
case("bitwise", lambda x: tf.bitwise.left_shift(x, x % 4), matrices(1, lambda *s: ids(999, *s)))
case("doubles", lambda x: tf.log1p(x) * x, matrices(1, lambda *s: uniform(*s).astype("d")))
case("halves", lambda x: x * x + x, matrices(1, lambda *s: uniform(*s).astype("e")))
case("check_numerics", lambda x: tf.check_numerics(x, "bad"), matrices())

case = family("special")
fewer = sized((24, 50), (300, 400), lambda *shape: [uniform(*shape), uniform(*shape)])
for name in ("tan", "asin", "sinh", "atanh", "expm1", "erfc", "digamma", "bessel_i0e"):
    case(name, getattr(tf.math, name), matrices(1, uniform))
case("atan2", tf.atan2, matrices(2, uniform))
case("floormod", tf.floormod, matrices(2, uniform))
case("igamma", tf.igamma, fewer, False)
case("betainc", lambda a, x: tf.betainc(a, a + 1, x), fewer, False)
case("complex", lambda x, y: tf.abs(tf.complex(x, y) * tf.complex(y, -x) + 1), matrices(2))

case = family("reductions")
case("sum", tf.reduce_sum, matrices(1, uniform))
case("sum_rows", lambda x: tf.reduce_sum(x, 1), matrices())
case("mean_columns", lambda x: tf.reduce_mean(x, 0), matrices())
case("mean_middle", lambda x: tf.reduce_mean(x, [1, 2]), images())
case("max_rows", lambda x: tf.reduce_max(x, 1), matrices())
case("prod_short", lambda x: tf.reduce_prod(x, -1), images(6))
case("logsumexp", lambda x: tf.reduce_logsumexp(x, 1), matrices())
case("argmax", lambda x: tf.argmax(x, 1), matrices())
case("argmin_columns", lambda x: tf.argmin(x, 0), matrices())
case("any", lambda x: tf.reduce_any(x > 2, 1), matrices())
case("norm", lambda x: tf.norm(x, axis=1), matrices())

case = family("products")
case("matmul", tf.matmul, sized(40, 450, lambda n: [normal(n, n + 9), normal(n + 9, n)]))
case("transposed", lambda x, y: tf.matmul(x, y, transpose_b=True), matrices(2))
case("thin", tf.matmul, sized(60, 1100, lambda n: [normal(3, n), normal(n, n)]))
stacks = sized((4, 10), (60, 70), lambda b, n: [normal(b, n, 24), normal(b, 24, n)])
case("batched", tf.matmul, stacks)
case("einsum", lambda x, y: tf.einsum("bij,bjk->bki", x, y), stacks)
case("tensordot", lambda x, y: tf.tensordot(x, y[0], 1), stacks)

case = family("movement")
case("transpose", tf.transpose, matrices())
case("channels_first", lambda x: tf.transpose(x, [0, 3, 1, 2]), images())
case("concat", lambda *xs: tf.concat(xs, 1), matrices(3))
case("split", lambda x: tf.split(x, 5, 1), matrices())
case("stack", lambda *xs: tf.stack(xs, -1), matrices(2))
case("strided_slice", lambda x: x[1:, ::2], matrices())
case("pad", lambda x: tf.pad(x, [[0, 0], [1, 2], [2, 1], [0, 0]]), images())
case("mirror_pad", lambda x: tf.pad(x, [[0, 0], [2, 2], [2, 2], [0, 0]], "REFLECT"), images())
case("tile", lambda x: tf.tile(x, [1, 3]), matrices())
case("reverse", lambda x: tf.reverse(x, [1]), matrices())
case("roll", lambda x: tf.roll(x, 3, 1), matrices())
case("depth_to_space", lambda x: tf.depth_to_space(x, 2), images())
case(
    "patches",
    lambda x: tf.extract_image_patches(x, [1, 3, 3, 1], [1, 2, 2, 1], [1] * 4, "VALID"),
    sized((2, 9), (12, 21), lambda b, n: [normal(b, n, n, 24)]),
)
case(
    "reverse_sequence",
    lambda x, n: tf.reverse_sequence(x, n, 1, 0),
    sized((6, 9), (90, 70), lambda b, t: [normal(b, t, 60), ids(t, b)]),
)
case("one_hot", lambda i: tf.one_hot(i, 30), with_rows(lambda n, _: [ids(30, n)]))
case("space_to_batch", lambda x: tf.space_to_batch(x, [[0, 0], [0, 0]], 2), images())
case("unstack", tf.unstack, sized((6, 4, 10), (40, 90, 150), lambda *shape: [normal(*shape)]))
case("sequence_mask", tf.sequence_mask, with_rows(lambda n, w: [ids(w, n)]))

case = family("gathering")
case("gather", tf.gather, with_rows(lambda n, w: [normal(n, w), ids(n, n)]))
case(
    "gather_columns",
    lambda x, i: tf.gather(x, i, axis=1),
    with_rows(lambda n, w: [normal(n, w), ids(w, 9)]),
)
case("gather_nd", tf.gather_nd, with_rows(lambda n, w: [normal(n, w), ids(w, n, 2)]))
case("batch_gather", tf.batch_gather, with_rows(lambda n, w: [normal(n, w), ids(w, n, 5)]))
case(
    "scatter_nd",
    lambda x, i: tf.scatter_nd(i, x, x.shape),
    with_rows(lambda n, w: [normal(n, w), ids(n, n, 1)]),
)
case(
    "tensor_scatter",
    lambda x, i: tf.tensor_scatter_add(x, i, x),
    with_rows(lambda n, w: [normal(n, w), ids(n, n, 1)]),
)
case("where", lambda x: tf.where(x > 0.5), matrices())
case("boolean_mask", lambda x: tf.boolean_mask(x, x[:, 0] > 0), with_rows(lambda *s: [normal(*s)]))
case(
    "partition",
    lambda x, i: tf.dynamic_partition(x, i, 4),
    with_rows(lambda n, w: [normal(n, w), ids(4, n)]),
)
case(
    "stitch",
    lambda x, i: tf.dynamic_stitch(tf.split(i, 3), tf.split(x, 3)),
    with_rows(lambda n, w: [normal(n, w), rng.permutation(n).astype(np.int32)]),
)

case = family("segments")
runs = with_rows(lambda n, w: [normal(n, w), np.sort(ids(n // 5, n))])
scattered = with_rows(lambda n, w: [normal(n, w), ids(n // 5, n)])
chosen = with_rows(lambda n, w: [normal(n, w), ids(n, n), np.sort(ids(n // 5, n))])
for name in ("sum", "mean", "max"):
    case(name, getattr(tf, "segment_" + name), runs)
    function = getattr(tf.math, "unsorted_segment_" + name)
    case("unsorted_" + name, lambda x, i, f=function: f(x, i, last(i) // 5)[:9], scattered)
for name in ("sum", "mean", "sqrt_n"):
    case("sparse_" + name, getattr(tf.sparse, "segment_" + name), chosen)

case = family("scans")
case("cumsum_rows", lambda x: tf.cumsum(x, 1), matrices(1, uniform))
case("cumsum_columns", lambda x: tf.cumsum(x, 0, True, True), matrices(1, uniform))
case("cumsum_vector", tf.cumsum, sized(200, 200000, lambda n: [uniform(n)]))
case("cumprod", lambda x: tf.cumprod(x, -1), images(10, uniform))

case = family("sorting")
integers = sized(300, 300000, lambda n: [ids(n // 2, n)])
case("top_k", lambda x: tf.nn.top_k(x, 7), matrices())
case("top_k_vector", lambda x: tf.nn.top_k(x, 90), sized(600, 400000, lambda n: [normal(n)]))
case("sort", tf.sort, matrices())
case("argsort_vector", tf.argsort, sized(300, 150000, lambda n: [normal(n)]))
case(
    "in_top_k",
    lambda x, i: tf.nn.in_top_k(x, i, 3),
    with_rows(lambda n, w: [normal(n, w), ids(w, n)]),
)
case("searchsorted", tf.searchsorted, with_rows(lambda n, w: [np.sort(normal(n, w)), normal(n, 6)]))
case("unique", tf.unique, integers)
case("unique_with_counts", tf.unique_with_counts, integers)
case("setdiff1d", lambda x: tf.setdiff1d(x, x[::9]), integers)
case("bincount", tf.bincount, integers)
case("histogram", lambda x: tf.histogram_fixed_width(x, [-2.0, 2.0], 40), matrices())
case(
    "invert_permutation",
    tf.invert_permutation,
    sized(300, 300000, lambda n: [rng.permutation(n).astype(np.int32)]),
)


def entries(arrays=lambda n: [], shuffled=False):
    """The parts of a square sparse matrix, and other arrays."""

    def make(n):
        at = np.unique(rng.randint(n * n, size=n * (3 if n < 100 else 30)))
        at = rng.permutation(at) if shuffled else at
        return [np.c_[at // n, at % n], normal(len(at)), np.array([n, n]), *arrays(n)]

    return sized(40, 1500, make)


def sparse(function):
    return lambda i, v, s, *rest: function(tf.SparseTensor(i, v, s), *rest)


def as_ids(a):
    return tf.SparseTensor(a.indices, a.indices[:, 1], a.dense_shape)


case = family("sparse")
table = entries(lambda n: [normal(n, 40)])
case("matmul", sparse(tf.sparse.sparse_dense_matmul), table)
case("matmul_adjoint", sparse(lambda a, b: tf.sparse.sparse_dense_matmul(a, b, True)), table)
case("to_dense", sparse(tf.sparse.to_dense), entries())
case("reorder", sparse(tf.sparse.reorder), entries(shuffled=True))
case("transpose", sparse(tf.sparse.transpose), entries())
case("reshape", sparse(lambda a: tf.sparse.reshape(a, [-1, 4, 5])), entries(), False)
case("retain", sparse(lambda a: tf.sparse.retain(a, a.values > 0)), entries())
case("fill_empty_rows", sparse(lambda a: tf.sparse.fill_empty_rows(a, 1.0)), entries())
case("reduce_sum", sparse(lambda a: tf.sparse.reduce_sum(a, 1)), entries())
case("reduce_max", sparse(lambda a: tf.sparse.reduce_max(a, 0)), entries(), False)
case("softmax", sparse(tf.sparse.softmax), entries())
case("add", sparse(lambda a: tf.sparse.add(a, tf.sparse.transpose(a))), entries())
case("times_dense", sparse(lambda a, b: a * b), entries(lambda n: [normal(n)]))
case("concat", sparse(lambda a: tf.sparse.concat(1, [a, a])), entries(), False)
case("slice", sparse(lambda a: tf.sparse.slice(a, [3, 3], a.dense_shape // 2)), entries())
case(
    "lookup",
    sparse(lambda a, b: tf.nn.embedding_lookup_sparse(b, as_ids(a), None, combiner="mean")),
    table,
)
case("safe_lookup", sparse(lambda a, b: tf.nn.safe_embedding_lookup_sparse(b, as_ids(a))), table)
case("split", sparse(lambda a: tf.sparse.split(sp_input=a, num_split=3, axis=1)), entries(), False)
case("maximum", sparse(lambda a: tf.sparse.maximum(a, tf.sparse.transpose(a))), entries(), False)
case("plus_dense", sparse(tf.sparse.add), entries(lambda n: [normal(n, n)]))
case("to_indicator", sparse(lambda a: tf.sparse.to_indicator(as_ids(a), 1500)), entries())
case(
    "serialize",
    sparse(lambda a: tf.deserialize_many_sparse(tf.serialize_many_sparse(a), a.dtype)),
    entries(),
    False,
)

case = family("sets")
members = sized((12, 5), (3000, 20), lambda *shape: [ids(40, *shape), ids(40, *shape)])
for name in ("intersection", "union", "difference"):
    case(name, getattr(tf.sets, name), members)
case("size", sparse(lambda a: tf.sets.size(as_ids(a))), entries())


def definite(batch, n):
    root = normal(batch, n, n) / (3 * n**0.5)
    return [
        root @ root.swapaxes(1, 2) + np.diag(np.linspace(1, 2, n, dtype="f")),
        normal(batch, n, 5),
    ]


case = family("linalg")
systems = sized((3, 7), (2, 180), definite)
case("cholesky", lambda a, b: tf.cholesky(a), systems)
case("inverse", lambda a, b: tf.matrix_inverse(a), systems)
case("inverse_many", lambda a, b: tf.matrix_inverse(a), sized((20, 3), (3000, 4), definite))
case("solve", tf.matrix_solve, systems)
case("triangular_solve", tf.matrix_triangular_solve, systems)
case("determinant", lambda a, b: tf.matrix_determinant(a / 1.6), systems)
case("logdet", lambda a, b: tf.linalg.logdet(a), systems)
case("eigenvalues", lambda a, b: tf.linalg.eigh(a)[0], systems)
case("singular_values", lambda a, b: tf.svd(a, compute_uv=False), systems)
case("qr", lambda a, b: tf.abs(tf.qr(a)[1]), systems, False)
case("lu", lambda a, b: tf.linalg.lu(a)[0], systems, False)
case("least_squares", tf.linalg.lstsq, systems)
case("expm", lambda a, b: tf.linalg.expm(a), systems, False)
case("trace", lambda a, b: tf.trace(a), systems)
case("band_part", lambda x: tf.matrix_band_part(x, -1, 0), matrices())
case("diag", tf.matrix_diag, sized((4, 9), (90, 80), lambda *shape: [normal(*shape)]))

case = family("signal")
sounds = sized((1, 1200), (10, 24000), lambda *shape: [normal(*shape)])
frames = sized((6, 64), (900, 512), lambda *shape: [normal(*shape)])
case("fft", lambda x: tf.abs(tf.signal.fft(tf.complex(x, x * x))), frames)
case("rfft", lambda x: tf.signal.irfft(tf.signal.rfft(x)), frames)
case("fft2d", lambda x: tf.abs(tf.signal.fft2d(tf.complex(x, x))), images(32))
case("dct", tf.signal.dct, frames)
case("frame", lambda x: tf.signal.frame(x, 400, 160), sounds)
case("stft", lambda x: tf.abs(tf.signal.stft(x, 400, 160)), sounds)
case("overlap_and_add", lambda x: tf.signal.overlap_and_add(x, last(x) // 4), frames)

case = family("random")
shapes = sized((24, 50), (700, 900), lambda *shape: [np.array(shape, np.int32)])
case("uniform", tf.random_uniform, shapes)
case("integers", lambda s: tf.random_uniform(s, 0, 77, tf.int32), shapes)
case("normal", tf.random_normal, shapes)
case("truncated_normal", tf.truncated_normal, shapes)
case("gamma", lambda s: tf.random_gamma(s // [1, 5], 2.5), shapes)
case("poisson", lambda s: tf.random_poisson(6.0, s // [1, 5]), shapes)
case("dropout", lambda x: tf.nn.dropout(x, rate=0.3), matrices(1, uniform))
case("categorical", lambda x: tf.random.categorical(x, 20), matrices())
case("shuffle", tf.random_shuffle, with_rows(lambda *shape: [uniform(*shape)]), False)
for name in ("uniform", "log_uniform"):
    function = getattr(tf.random, name + "_candidate_sampler")
    case(
        name + "_sampler",
        lambda y, f=function: f(y, 1, int(y.shape[0]), True, 60000)[1],
        sized(40, 3000, lambda n: [ids(60000, n, 1).astype(np.int64)]),
    )

case = family("activations")
labelled = with_rows(lambda n, w: [normal(n, w), ids(w, n)])
for name in ("relu", "leaky_relu", "elu", "sigmoid", "tanh", "softplus", "softmax", "log_softmax"):
    case(name, getattr(tf.nn, name), matrices())
case("bias_add", lambda x: tf.nn.bias_add(x, x[0, 0, 0]), images())
case(
    "sparse_cross_entropy",
    lambda x, y: tf.nn.sparse_softmax_cross_entropy_with_logits(logits=x, labels=y),
    labelled,
)
case(
    "cross_entropy",
    lambda x, y: tf.nn.softmax_cross_entropy_with_logits_v2(tf.one_hot(y, last(x)), x),
    labelled,
)
case(
    "sigmoid_cross_entropy",
    lambda x, y: tf.nn.sigmoid_cross_entropy_with_logits(logits=x, labels=y),
    matrices(2, uniform),
)
case("huber", tf.losses.huber_loss, matrices(2))


def sampled(loss):
    def function(weights, x, y):
        classes, count = int(weights.shape[0]), int(x.shape[0])
        drawn = tf.range(count, dtype=tf.int64) * 7, tf.ones([count, 1]), tf.ones([count])
        return loss(weights, weights[:, 0], y, x, count, classes, sampled_values=drawn)

    return function


def streaming(metric):
    """The run counts a batch into the metric's variables."""
    return lambda x, y: tf.is_finite(metric(x, y)[1])


case = family("losses")
vocabularies = sized(
    (300, 16), (8000, 250), lambda n, b: [normal(n, 64), normal(b, 64), ids(n, b, 1).astype("i8")]
)
case("sampled_softmax", sampled(tf.nn.sampled_softmax_loss), vocabularies)
case("nce", sampled(tf.nn.nce_loss), vocabularies)
case("weighted_mean_square", lambda x, y: tf.losses.mean_squared_error(x, y, y[:1]), matrices(2))
case("l2_loss", tf.nn.l2_loss, matrices())

case = family("metrics")
judged = with_rows(lambda n, w: [uniform(n, w), ids(w, n).astype(np.int64)])
case("accuracy", streaming(lambda x, y: tf.metrics.accuracy(y, tf.argmax(x, 1))), judged, False)
case("auc", streaming(lambda x, y: tf.metrics.auc(y % 2, x[:, 0])), judged, False)
case("recall_at_k", streaming(lambda x, y: tf.metrics.recall_at_k(y, x, 3)), judged, False)
case("confusion", lambda x, y: tf.confusion_matrix(y, tf.argmax(x, 1), last(x)), judged, False)

case = family("normalization")
case("batch_norm", lambda x: tf.nn.fused_batch_norm(x, x[0, 0, 0], x[0, 0, 1])[0], images())
case("moments", lambda x: tf.nn.moments(x, [0, 1, 2]), images())
case(
    "layer_norm",
    lambda x: tf.nn.batch_normalization(
        x, *tf.nn.moments(x, [1], keep_dims=True), None, None, 1e-5
    ),
    matrices(),
)
case("l2_normalize", lambda x: tf.nn.l2_normalize(x, 1), matrices())
case("lrn", lambda x: tf.nn.lrn(x, 2), images())
case("global_norm", lambda *xs: tf.clip_by_global_norm(xs, 1.0)[0], matrices(3), False)

case = family("pooling")
volumes = sized((1, 6), (4, 22), lambda b, n: [normal(b, n, n, n, 12)])
for name in ("max", "avg"):
    function = getattr(tf.nn, name + "_pool")
    case(name, lambda x, f=function: f(x, [1, 2, 2, 1], [1, 2, 2, 1], "VALID"), images())
    case(
        name + "_overlapping",
        lambda x, f=function: f(x, [1, 3, 3, 1], [1, 2, 2, 1], "SAME"),
        images(),
    )
    function = getattr(tf.nn, name + "_pool3d")
    case(
        name + "_3d", lambda x, f=function: f(x, [1, 2, 2, 2, 1], [1, 2, 2, 2, 1], "SAME"), volumes
    )
case(
    "max_over_time",
    lambda x: tf.nn.max_pool(x, [1, int(x.shape[1]), 1, 1], [1] * 4, "VALID"),
    images(),
)
case(
    "argmax", lambda x: tf.nn.max_pool_with_argmax(x, [1, 2, 2, 1], [1, 2, 2, 1], "SAME"), images()
)
case(
    "fractional",
    lambda x: tf.nn.fractional_max_pool(x, [1, 2, 2, 1], deterministic=True, seed=1, seed2=1)[0],
    images(),
)
case("dilation", lambda x: tf.nn.dilation2d(x, x[0, :3, :3], [1] * 4, [1] * 4, "SAME"), images(6))


def filtered(*shape):
    return sized((2, 10), (8, 36), lambda b, n: [normal(b, n, n, 24), normal(*shape)])


case = family("convolution")
case("conv2d", lambda x, w: tf.nn.conv2d(x, w, [1] * 4, "SAME"), filtered(3, 3, 24, 40))
case("strided", lambda x, w: tf.nn.conv2d(x, w, [1, 2, 2, 1], "SAME"), filtered(5, 5, 24, 40))
case("pointwise", lambda x, w: tf.nn.conv2d(x, w, [1] * 4, "SAME"), filtered(1, 1, 24, 80))
case("depthwise", lambda x, w: tf.nn.depthwise_conv2d(x, w, [1] * 4, "SAME"), filtered(3, 3, 24, 1))
case("atrous", lambda x, w: tf.nn.atrous_conv2d(x, w, 2, "SAME"), filtered(3, 3, 24, 24))
case(
    "conv1d",
    lambda x, w: tf.nn.conv1d(tf.reshape(x, [4, -1, 24]), w, 1, "SAME"),
    filtered(5, 24, 40),
)
case(
    "transposed",
    lambda x, w: tf.nn.conv2d_transpose(x, w, tf.shape(x) * [1, 2, 2, 1], [1, 2, 2, 1]),
    filtered(4, 4, 24, 24),
)
case(
    "conv3d",
    lambda x, w: tf.nn.conv3d(x, w, [1] * 5, "SAME"),
    sized((1, 5), (2, 14), lambda b, n: [normal(b, n, n, n, 12), normal(3, 3, 3, 12, 20)]),
)


def encoded(encode):
    def make(side):
        ramp = np.add.outer(np.arange(side), np.arange(side))[..., None] * [1, 2, 3] % 200
        with tf.Graph().as_default(), tf.Session() as session:
            pixels = (ramp + ids(20, side, side, 3)).astype(np.uint8)
            return [np.array(session.run(encode(pixels)), object)]

    return sized(32, 420, make)


def boxes(*shape):
    corners = uniform(*shape, 2)
    return np.concatenate([corners, corners + uniform(*shape, 2) / 5], -1)


case = family("image")
photos = sized((1, 28), (4, 210), lambda b, n: [uniform(b, n, n, 3)])
for name in ("bilinear", "nearest_neighbor", "bicubic", "area"):
    function = getattr(tf.image, "resize_" + name)
    case(name, lambda x, f=function: f(x, [int(x.shape[1]) * 5 // 4] * 2), photos, name != "area")
for name in ("rgb_to_hsv", "rgb_to_grayscale", "per_image_standardization", "flip_left_right"):
    case(name, getattr(tf.image, name), photos, False)
for name in ("hue", "saturation", "contrast"):
    function = getattr(tf.image, "adjust_" + name)
    case(name, lambda x, f=function: f(x, 0.4), photos, False)
case(
    "crop_and_resize",
    lambda x, b: tf.image.crop_and_resize(x, b, [0] * int(b.shape[0]), [7, 7]),
    sized(5, 200, lambda n: [normal(1, 38, 38, 48), boxes(n)]),
)
case("decode_jpeg", tf.image.decode_jpeg, encoded(tf.image.encode_jpeg))
case("decode_png", tf.image.decode_png, encoded(tf.image.encode_png))

case = family("boxes")
scored = sized(80, 6000, lambda n: [boxes(n), uniform(n)])
case("suppress", lambda b, s: tf.image.non_max_suppression(b, s, 200, 0.4), scored)
case("padded", lambda b, s: tf.image.non_max_suppression_padded(b, s, 60, 0.6, 0.3, True), scored)
case(
    "soft",
    lambda b, s: tf.image.non_max_suppression_with_scores(b, s, 60, 1.0, 0.3, 0.5),
    scored,
    False,
)
case(
    "overlaps",
    lambda o, s: tf.image.non_max_suppression_overlaps(o, s, 60, 0.85),
    sized(40, 700, lambda n: [uniform(n, n), uniform(n)]),
)
case(
    "combined",
    lambda b, s: tf.image.combined_non_max_suppression(b, s, 30, 80, 0.5, 0.4),
    sized((1, 50), (4, 1900), lambda b, n: [boxes(b, n, 1), uniform(b, n, 12)]),
    False,
)
case(
    "draw",
    tf.image.draw_bounding_boxes,
    sized((1, 40), (6, 230), lambda b, n: [uniform(b, n, n, 3), boxes(b, n // 8)]),
    False,
)


def words(count):
    return np.array([b"w%d" % (9000 ** rng.rand()) for _ in range(count)], object)


def texts(make):
    return sized(20, 4000, lambda n: [np.array([make() for _ in range(n)], object)])


case = family("strings")
lines = texts(lambda: b" ".join(words(rng.randint(1, 14))))
tokens = sized(60, 40000, lambda n: [words(n)])
case("split", tf.string_split, lines)
case("hash", lambda s: tf.string_to_hash_bucket_fast(s, 1000), tokens)
case("to_number", tf.string_to_number, texts(lambda: b"%.4f" % rng.rand()))
case("as_string", tf.as_string, sized(40, 20000, lambda n: [ids(99999, n)]))
case("join", lambda s: tf.string_join([s, s], "-"), tokens)
case("reduce_join", lambda s: tf.reduce_join(tf.reshape(s, [-1, 10]), 1), tokens)
case("substr", lambda s: tf.substr(s, 1, 2), tokens)
case("length", tf.strings.length, tokens)
case("regex_replace", lambda s: tf.regex_replace(s, "[1-3]+", "_"), lines)
case("unique", tf.unique, tokens)
case("regex_match", lambda s: tf.strings.regex_full_match(s, r"w\d*[05]"), tokens)
case("upper", tf.strings.upper, lines)
case("strip", tf.strings.strip, lines)
case("equal", lambda s: tf.equal(s, "w1"), tokens)
case("gather", lambda s: tf.gather(s, tf.range(last(s)) * 7 % last(s)), tokens)
case("floats_as_string", tf.as_string, sized(40, 20000, lambda n: [normal(n)]))
case("base64", lambda s: tf.decode_base64(tf.encode_base64(s)), lines)
case("characters", lambda s: tf.strings.length(s, unit="UTF8_CHAR"), lines)
case("transcode", lambda s: tf.strings.unicode_transcode(s, "UTF-8", "UTF-16-BE"), lines)
case("cross", lambda s: tf.sparse.cross([tf.string_split(s), s[:, None]]), lines)
case("cross_hashed", lambda s: tf.sparse.cross_hashed([tf.string_split(s), s[:, None]], 99), lines)


def feature():
    return tf.train.Feature(
        int64_list=tf.train.Int64List(value=ids(5000, rng.randint(1, 9)).tolist())
    )


def example():
    features = {
        "ids": feature(),
        "words": tf.train.Feature(bytes_list=tf.train.BytesList(value=list(words(3)))),
        "x": tf.train.Feature(float_list=tf.train.FloatList(value=normal(10))),
    }
    return tf.train.Example(features=tf.train.Features(feature=features)).SerializeToString()


def sequence(length):
    steps = {"ids": tf.train.FeatureList(feature=[feature() for _ in range(length)])}
    record = tf.train.SequenceExample(feature_lists=tf.train.FeatureLists(feature_list=steps))
    return [np.array(record.SerializeToString(), object)]


case = family("parsing")
varying = {"ids": tf.VarLenFeature(tf.int64), "words": tf.VarLenFeature(tf.string)}
case(
    "fixed",
    lambda s: tf.parse_example(s, {"x": tf.FixedLenFeature([10], tf.float32)}),
    texts(example),
)
case("varying", lambda s: tf.parse_example(s, varying), texts(example))
case(
    "sequence",
    lambda s: tf.parse_single_sequence_example(s, None, {"ids": varying["ids"]}),
    sized(10, 1500, sequence),
)
case(
    "csv",
    lambda s: tf.decode_csv(s, [[0.0], [0], [""]]),
    texts(lambda: b"%.3f,%d,ab" % (rng.rand(), rng.randint(99))),
)
case("raw", lambda s: tf.decode_raw(s, tf.uint8), texts(lambda: rng.bytes(300)))
case(
    "single",
    lambda s: tf.parse_single_example(s[0], {**varying, "x": tf.FixedLenFeature([10], tf.float32)}),
    texts(example),
)
case("tensor", lambda x: tf.parse_tensor(tf.serialize_tensor(x), x.dtype), matrices(), False)


def looked_up(keys, values, default):
    def function(x):
        initializer = tf.lookup.KeyValueTensorInitializer(keys, values)
        return tf.lookup.StaticHashTable(initializer, default).lookup(x)

    return function


case = family("lookup")
numbers, vocabulary = np.arange(5000), [b"w%d" % n for n in range(5000)]
keys = sized(60, 40000, lambda n: [ids(6000, n).astype(np.int64)])
case("words", looked_up(vocabulary, numbers, -1), tokens)
case("integers", looked_up(numbers, numbers * 3, -1), keys)
case("to_words", looked_up(numbers, vocabulary, "?"), keys)


def inserted(x):
    table = tf.lookup.experimental.DenseHashTable(tf.int64, tf.int64, -1, -1, -2)
    with tf.control_dependencies([table.insert(x, x * 2)]):
        return table.lookup(x + 1)


def with_buckets(x):
    initializer = tf.lookup.KeyValueTensorInitializer(vocabulary, numbers)
    return tf.lookup.StaticVocabularyTable(initializer, 20).lookup(x)


case("insert", inserted, keys)
case("with_buckets", with_buckets, tokens)


def through(make_queue, is_batched=True):
    """The run puts the rows in a queue, and then takes them."""

    def function(x):
        queue = make_queue(int(x.shape[0]), [x.dtype], [x.shape[is_batched:]])
        with tf.control_dependencies([queue.enqueue_many([x]) if is_batched else queue.enqueue(x)]):
            return queue.dequeue_many(int(x.shape[0])) if is_batched else queue.dequeue()

    return function


case = family("queues")
queued = sized((16, 12), (2000, 300), lambda *shape: [normal(*shape)])
shuffling = through(lambda count, *rest: tf.RandomShuffleQueue(count, 0, *rest))
case("one", through(tf.FIFOQueue, False), queued, False)
case("many", through(tf.FIFOQueue), queued, False)
case("padding", through(tf.PaddingFIFOQueue), queued, False)
case("shuffling", lambda x: tf.reduce_max(shuffling(x), 0), queued, False)


def summarized(summary):
    """Encoders differ, so the result is only whether there is a summary."""
    return lambda x: tf.strings.length(summary(x)) > 9


def scalars(x):
    return tf.summary.merge([tf.summary.scalar("x", item) for item in tf.unstack(x)])


case = family("summaries")
case("scalars", summarized(scalars), sized(3, 150, lambda n: [normal(n)]), False)
case("histogram", summarized(lambda x: tf.summary.histogram("x", x)), matrices(), False)
case("image", summarized(lambda x: tf.summary.image("x", x)), photos, False)
case("audio", summarized(lambda x: tf.summary.audio("x", x / 5, 16000)), sounds, False)


def labels_for(logits):
    steps, batch, classes = logits.shape.as_list()
    at = np.argwhere(np.ones((batch, steps // 4)))
    return tf.SparseTensor(at, ids(classes - 1, len(at)), [batch, steps // 4])


case = family("ctc")
speech = sized((16, 2), (120, 20), lambda t, b: [normal(t, b, 30) * 3, np.full(b, t, np.int32)])
case("loss", lambda x, n: tf.nn.ctc_loss(labels_for(x), x, n), speech)
case("greedy", lambda x, n: tf.nn.ctc_greedy_decoder(x, n)[0], speech)
case("beam_search", lambda x, n: tf.nn.ctc_beam_search_decoder(x, n, 8)[0], speech)
case(
    "edit_distance",
    lambda x, n: tf.edit_distance(tf.to_int32(tf.nn.ctc_greedy_decoder(x, n)[0][0]), labels_for(x)),
    speech,
    False,
)


def looped(x):
    def body(i, h):
        return i + 1, tf.tanh(h + x[0])

    return tf.while_loop(lambda i, h: i < int(x.shape[0]), body, [0, x[1]])[1]


case = family("control")
steps = sized((8, 4, 10), (70, 40, 150), lambda *shape: [normal(*shape)])
case("cond", lambda x: tf.cond(x[0, 0] > 0, lambda: x * 2, lambda: x + 1), matrices())
case("while_loop", looped, steps)
case("map_fn", lambda x: tf.map_fn(lambda row: row * row, x), steps)
case("scan", lambda x: tf.scan(lambda h, row: h * 0.5 + row, x), steps)
case(
    "tensor_array",
    lambda x: tf.TensorArray(x.dtype, int(x.shape[0])).unstack(x).gather([3, 1, 5]),
    steps,
)
case("py_func", lambda x: tf.py_func(np.abs, [x], x.dtype), matrices(), False)


def asserted(x):
    with tf.control_dependencies([tf.assert_less(x, 99.0)]):
        return tf.identity(x[0])


case("assert", asserted, matrices(), False)


def updating(update):
    """The run gives one row of the variable, after `update(variable, x, rows)`."""

    def function(x, rows):
        variable = tf.Variable(normal(*x.shape.as_list()))
        with tf.control_dependencies([update(variable, x, rows)]):
            return tf.gather(variable, rows[0])

    return function


def stepping(optimizer, is_sparse):
    def update(variable, x, rows):
        gradient = tf.IndexedSlices(x[: last(rows)], rows) if is_sparse else x
        return optimizer(0.01).apply_gradients([(gradient, variable)])

    return updating(update)


case = family("updates")
changes = with_rows(lambda n, w: [normal(n, w), ids(n, n // 6)])
case("assign_add", updating(lambda v, x, i: tf.assign_add(v, x)), changes, False)
case("scatter_add", updating(lambda v, x, i: tf.scatter_add(v, i, x[: last(i)])), changes, False)
for name in ("GradientDescent", "Adam", "RMSProp", "Adagrad", "Ftrl"):
    optimizer = getattr(tf.train, name + "Optimizer")
    case(name.lower(), stepping(optimizer, False), changes, False)
    case(name.lower() + "_sparse", stepping(optimizer, True), changes, False)
