"""Reductions, scans, segments, products, sequences and counts."""

import numpy as np
from oracle import bools, case, complexes, floats, ints, positive

NAN, INF = np.nan, np.inf
BASIC = "sum mean prod max min"


def reductions(names, *args, **kwargs):
    return lambda tf, x, *fed: {
        name: getattr(tf.math, "reduce_" + name)(x, *fed, *args, **kwargs) for name in names.split()
    }


EVERY = BASIC + " logsumexp std variance"
case("reduce/all_axes", reductions(EVERY), floats(2, 3, dtype="float64"), order=2)
case("reduce/middle", reductions(EVERY, 1), floats(2, 3, 2), fed_as="batch")
case("reduce/outer", reductions(EVERY, [0, -1]), floats(2, 3, 2), fed_as="dims")
case("reduce/kept", reductions(EVERY, -1, True), floats(2, 3))
case("reduce/no_rank", reductions(EVERY, [1]), floats(2, 3, 2), fed_as="rank")
case("reduce/no_rank_all_axes", reductions(BASIC), floats(2, 3), fed_as="rank")
case("reduce/fed_axes", reductions(BASIC), floats(2, 3, 2), [-1, 0])
case("reduce/old_keywords", reductions(BASIC, reduction_indices=0, keep_dims=True), floats(2, 3))
case("reduce/no_axes", reductions(BASIC, []), floats(3))
case("reduce/repeated_axis", reductions("sum max", [1, 1]), floats(2, 3))
case("reduce/scalar", reductions(BASIC), 2.0)
case("reduce/empty", reductions(BASIC, 0), floats(0, 2), order=0)
case("reduce/empty_integers", reductions(BASIC), ints(0))
case("reduce/integers", reductions(BASIC, 1), ints(3, 4, low=-9))
case("reduce/half", reductions(BASIC, 1), floats(2, 4, dtype="float16"))
case("reduce/complex", reductions("sum mean prod", 0), complexes(3, 2))
case("reduce/norm", reductions("euclidean_norm", 1), floats(2, 3), order=0)
case("reduce/complex_norm", reductions("euclidean_norm"), complexes(3), order=0)
case("reduce/bools", reductions("all any", 1), bools(4, 2))
case("reduce/ties_and_zeros", reductions("max min prod", 1), [[4.0, 0, 4], [0, 0, 2]])
case("reduce/ties", reductions("max min prod", 1), [[4.0, 1, 4], [1, 1, 2]], order=2)
case("reduce/zeros_no_rank", reductions("prod", 1), [[4.0, 0, 4], [0, 0, 2]], fed_as="rank")
case("reduce/extremes", reductions("logsumexp", 1), [[-INF, -INF], [1e3, 1e3], [INF, 0]], order=0)
case("reduce/bad_axis", reductions("sum", 2), floats(2, 3), raises="Invalid reduction dimension")
case("reduce/bad_fed_axis", reductions("sum"), floats(2), 1, raises="Invalid reduction dimension")
case("reduce/both_names", reductions("sum", 0, reduction_indices=0), floats(2), raises=True)


@case("count_nonzero", [[0.0, 1, NAN], [0, 0, 2]], ["", "a"], [True, False])
def _(tf, x, text, flags):
    counts = [tf.count_nonzero(value) for value in (x, text, flags)]
    return counts, tf.count_nonzero(x, 1, True, tf.int32), tf.math.zero_fraction(x)


@case("l2_normalize", [[3.0, 4], [1, -2]], order=2)
def _(tf, x):
    return tf.math.l2_normalize(x), tf.math.l2_normalize(x, dim=1, epsilon=9.0)


@case("argmax", [[1, NAN, 3, 3], [NAN, NAN, NAN, NAN], [-INF, 0, -INF, INF]], ints(2, 3), 1)
def _(tf, x, whole, axis):
    old = [tf.arg_max(x, 1), tf.arg_min(x, 0), tf.argmax(x, dimension=-1, output_type=tf.int32)]
    return old, tf.argmax(x), tf.argmin(x, 1), tf.argmax(whole, axis), tf.argmin(whole[0])


case("argmax/empty", lambda tf, x: tf.argmax(x), floats(0), raises="is empty")
case("argmax/bad_axis", lambda tf, x: tf.argmax(x, 2), floats(2, 2), raises=True)
case("argmax/bad_axis_of_vector", lambda tf, x: tf.argmax(x, 1), floats(2), raises="range [-1, 1)")


def scans(name):
    forms = [(0, False, False), (1, True, False), (-1, False, True), (0, True, True)]
    return lambda tf, x: [getattr(tf.math, name)(x, *form) for form in forms]


case("cumsum", scans("cumsum"), floats(2, 3))
case("cumsum/integers", scans("cumsum"), ints(2, 3))
case("cumsum/empty", scans("cumsum"), floats(0, 3))
case("cumsum/bad_axis", lambda tf, x: tf.cumsum(x, 1), floats(3), raises=True)
case("cumprod", scans("cumprod"), positive(2, 3), order=2, rtol=1e-4)
case("cumulative_logsumexp", lambda tf, x: tf.math.cumulative_logsumexp(x, 1), floats(2, 3))
case("cumulative_logsumexp/forms", scans("cumulative_logsumexp"), floats(2, 3), order=0)


def segments(prefix, names, *args, **kwargs):
    return lambda tf, *fed: {
        name: getattr(tf, prefix + name)(*fed, *args, **kwargs) for name in names.split()
    }


SORTED, UNSORTED, SPARSE = "segment_", "unsorted_segment_", "sparse_segment_"
case("segment", segments(SORTED, "sum mean max min"), floats(4, 2), [0, 0, 2, 3])
case("segment/prod", segments(SORTED, "prod"), floats(4, 2), [0, 0, 2, 3], order=0)
case("segment/constant_ids", segments(SORTED, "sum mean max", [1, 1, 2]), [2.0, 2, -1])
case("segment/integers", segments(SORTED, BASIC), ints(4, low=-9), np.int64([0, 0, 0, 2]))
case("segment/empty", segments(SORTED, BASIC), floats(0, 2), ints(0), order=0)
case("segment/unsorted_ids", segments(SORTED, "sum"), floats(2), [1, 0], raises="not increasing")
case("unsorted", segments(UNSORTED, BASIC + " sqrt_n", 4), floats(5, 2), [2, 0, 2, -1, 3])
case("unsorted/matrix_ids", segments(UNSORTED, "sum max", 3), floats(2, 2, 3), [[0, 2], [2, -1]])
case(
    "unsorted/no_rank",
    segments(UNSORTED, "sum max"),
    floats(3, 2),
    [1, 0, 1],
    2,
    fed_as="rank",
    order=0,
)
case(
    "unsorted/ties_and_zeros", segments(UNSORTED, "max prod", 2), [0.0, 3, 3, 0, 0], [0, 0, 0, 1, 1]
)
case("unsorted/integers", segments(UNSORTED, "sum max min prod", 3), ints(3), np.int64([2, 0, 2]))
case("unsorted/complex", segments(UNSORTED, "sum", 2), complexes(3), [1, 0, 1])
case("unsorted/scalar_id", segments(UNSORTED, "sum", 2), floats(3), 1)
case("unsorted/too_high", segments(UNSORTED, "sum", 3), floats(2), [0, 3], raises="[1] = 3 is out")
KINDS = "sum mean sqrt_n"
case("sparse_segment", segments(SPARSE, KINDS), floats(4, 2), [3, 0, 3], [0, 0, 2])
case("sparse_segment/told", segments(SPARSE, KINDS, num_segments=4), floats(3), [2, 0], [1, 1])
case("sparse_segment/bad_row", segments(SPARSE, "sum"), floats(3), [3], [0], raises=True)


@case("matmul", floats(2, 3), floats(3, 4), order=2)
def _(tf, a, b):
    at, bt = tf.transpose(a), tf.transpose(b)
    flipped = [tf.matmul(at, b, True), tf.matmul(a, bt, False, True), tf.matmul(at, bt, True, True)]
    return tf.matmul(a, b), flipped, tf.matmul(a, b, a_is_sparse=True), tf.sparse_matmul(a, b)


def products(tf, a, b):
    forms = ["transpose_a", "transpose_b", "adjoint_a", "adjoint_b"]
    both = tf.matmul(a, b, adjoint_a=True, adjoint_b=True)
    return [tf.matmul(a, b), both] + [tf.matmul(a, b, **{form: True}) for form in forms]


case("matmul/complex", products, complexes(2, 2), complexes(2, 2))
case("matmul/batch", products, complexes(3, 2, 2), complexes(3, 2, 2))
case("matmul/shared", products, floats(3, 2, 2), floats(2, 2), fed_as="batch", order=2)
case("matmul/broadcast", products, floats(2, 1, 2, 2), floats(3, 2, 2), fed_as="dims")
case("matmul/no_rank", lambda tf, a, b: a @ b, floats(2, 3), floats(2, 3, 1), fed_as="rank")
case("matmul/integers", lambda tf, a, b: a @ b, ints(2, 3), ints(3, 2))
case("matmul/half", lambda tf, a, b: a @ b, *floats(2, 2, 2, dtype="float16"))
case("matmul/empty", lambda tf, a, b: a @ b, floats(2, 0), floats(0, 3))
case("matmul/mismatch", lambda tf, a: a @ a, floats(2, 3), raises="Dimensions must be equal")
case(
    "matmul/late_mismatch", lambda tf, a: a @ a, floats(2, 3), fed_as="dims", raises="incompatible"
)
case("matmul/vector", lambda tf, a, b: a @ b, floats(2, 3), floats(3), raises="must be rank 2")
case("matvec", lambda tf, a, b: tf.linalg.matvec(a, b, True), floats(2, 3, 4), floats(2, 3))
case("cross", lambda tf, a, b: tf.cross(a, b), floats(2, 3), floats(2, 3))


@case("tensordot", floats(2, 3, 4), floats(4, 3))
def _(tf, a, b):
    forms = [1, 0, [[1, 2], [1, 0]], (-1, 0), tf.constant([[1], [1]])]
    return [tf.tensordot(a, b, axes) for axes in forms], tf.tensordot(b, b, 2)


case("tensordot/fed", lambda tf, *fed: tf.tensordot(*fed), floats(2, 3), floats(2, 4), [[0], [0]])
case(
    "tensordot/no_rank", lambda tf, *x: tf.tensordot(*x, 1), floats(2, 3), floats(3), fed_as="rank"
)


@case("range", 4, 0.1)
def _(tf, n, step):
    whole = [tf.range(3), tf.range(n), tf.range(n, -3, -3), tf.range(2, 2), tf.range(np.int64(2))]
    return whole, tf.range(0, 1, step), tf.range(1, 3.5), tf.range(3, dtype=tf.float64)


case("range/backwards", lambda tf, n: tf.range(n, 1), 3, raises="Requires start <= limit")
case("range/no_step", lambda tf, n: tf.range(0, 1, n), 0, raises="Requires delta != 0")
case("linspace", lambda tf, x, n: [tf.linspace(x, 1.0, n), tf.lin_space(x, 9, 1)], -0.3, 7, order=0)
case("linspace/nothing", lambda tf: tf.linspace(0.0, 1.0, 0), raises="Requires num > 0")


@case("bincount", [[1, 1], [4, 0]], floats(2, 2))
def _(tf, x, weights):
    sized = [tf.bincount(x, minlength=7, dtype=tf.float32), tf.bincount(x, maxlength=2)]
    return tf.bincount(x), tf.bincount(x, weights), tf.bincount(x[:0]), sized


case("bincount/negative", lambda tf, x: tf.bincount(x), [-1, 1], raises="must be non-negative")


@case("histogram", [[-1.0, 0, 1.5], [2, 5, 15]], ints(9))
def _(tf, x, whole):
    counts = tf.histogram_fixed_width(x, [0.0, 5], 5), tf.histogram_fixed_width(whole, [1, 8], 3)
    return counts, tf.histogram_fixed_width_bins(x, [0.0, 5], 5)


case("histogram/no_width", lambda tf, x: tf.histogram_fixed_width(x, x), [1.0, 1], raises=True)


@case("confusion_matrix", [1, 2, 2, 0], [2, 2, 2, 0], floats(4))
def _(tf, labels, guesses, weights):
    weighted = tf.confusion_matrix(labels, guesses, 4, tf.float32, weights=weights)
    return tf.confusion_matrix(labels, guesses[:, None]), weighted


case(
    "confusion_matrix/high", lambda tf, x: tf.confusion_matrix(x, x, 2), [2], raises="out of bound"
)
