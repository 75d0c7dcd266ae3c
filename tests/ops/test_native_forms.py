"""Each op's generated code gives what its plain form does, and stays inside its arrays."""

import guarded
import numpy as np
import pytest

from headrace import tf
from headrace.native import demand

SIZES = [0, 1, 3, 7, 8, 17, 41, 70]
ROUNDS = 12


class Draws:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def size(self, least=0):
        return max(int(self.rng.choice(SIZES)), least)

    def numbers(self, *shape, dtype="f4"):
        return (self.rng.integers(-9, 9, shape) / 2).astype(dtype)

    def awkward(self, *shape, dtype="f4"):
        """With ties, both zeros, infinities and NaN."""
        if np.dtype(dtype).kind != "f":
            limits = np.iinfo(dtype)
            return self.rng.choice(np.array([limits.min, limits.max, *range(9)], dtype), shape)
        odd = self.rng.choice([np.nan, np.inf, -np.inf, -0.0, 0.0, 1.5], shape)
        return np.where(self.rng.random(shape) < 0.2, odd, self.rng.normal(size=shape)).astype(
            dtype
        )

    def ids(self, limit, *shape, dtype="i4"):
        """Now and then, one is out of range."""
        ids = self.rng.integers(0, max(limit, 1), shape).astype(dtype)
        if ids.size and self.rng.random() < 0.15:
            ids.flat[self.rng.integers(ids.size)] = self.rng.choice([-1, limit, limit + 9000])
        return ids

    def runs(self, limit, count):
        ids = self.ids(limit, count)
        return np.sort(ids) if self.rng.random() < 0.85 else ids

    def sparse(self, *shape):
        count = self.size()
        indices = np.stack([self.ids(size, count, dtype="i8") for size in shape], 1)
        if self.rng.random() < 0.5:
            indices = np.unique(indices, axis=0)
        return indices, self.numbers(len(indices)), np.array(shape)


def with_gradient(y, x):
    return y, tf.convert_to_tensor(tf.gradients(y * y, x)[0])


def product(draw):
    rows, inner = draw.size(), draw.size()
    return (
        lambda i, v, s, b: with_gradient(tf.sparse.matmul(tf.SparseTensor(i, v, s), b), b),
        *draw.sparse(rows, inner),
        draw.numbers(inner, draw.size()),
    )


def chosen_segments(function, **options):
    def case(draw):
        rows, count = draw.size(), draw.size()
        return (
            lambda x, i, s: with_gradient(function(x, i, s, **options), x),
            draw.numbers(rows, draw.size()),
            draw.ids(rows, count),
            draw.runs(9, count),
        )

    return case


def sorted_segments(function, dtype):
    def case(draw):
        rows = draw.size()
        return function, draw.numbers(rows, draw.size(), dtype=dtype), draw.runs(20, rows)

    return case


def on_sparse(function):
    def case(draw):
        return lambda *parts: function(tf.SparseTensor(*parts)), *draw.sparse(4, draw.size(1), 6)

    return case


def top_k(dtype):
    def case(draw):
        length = draw.size() * draw.size(1)
        k = min(draw.size(), length) if draw.rng.random() < 0.7 else length
        return lambda x: tf.nn.top_k(x, k), draw.awkward(draw.size(), length, dtype=dtype)

    return case


def search(side):
    def case(draw):
        rows = draw.size(1)
        arrays = np.sort(draw.awkward(rows, draw.size(1))), draw.awkward(rows, draw.size(1))
        return lambda *inputs: tf.searchsorted(*inputs, side), *arrays

    return case


def dealt_and_merged(draw):
    def function(x, labels, places):
        pieces = tf.dynamic_partition(x, labels, 3)
        return pieces, tf.dynamic_stitch(tf.dynamic_partition(places, labels, 3), pieces)

    rows = draw.size() * 30
    return function, draw.numbers(rows, draw.size()), draw.ids(3, rows), draw.ids(rows, rows)


def lookup(draw):
    def function(indices, values, shape, table):
        ids = tf.SparseTensor(indices, tf.to_int64(values * 2), shape)
        return with_gradient(tf.nn.safe_embedding_lookup_sparse(table, ids), table)

    return function, *draw.sparse(draw.size(1), 5), draw.numbers(9, draw.size(1))


def scan(function, dtype):
    def case(draw):
        options = draw.rng.integers(3), *(bool(flag) for flag in draw.rng.integers(2, size=2))
        x = draw.numbers(3, draw.size(), draw.size(), dtype=dtype)
        return lambda x: function(x, *options), x

    return case


def pooling(function, axes, numbers=Draws.numbers):
    def case(draw):
        size, strides = ([1, *draw.rng.integers(1, 4, axes).tolist(), 1] for _ in range(2))
        padding = draw.rng.choice(["SAME", "VALID"]).item()

        def pooled(x):
            y, *places = tf.nest.flatten(function(x, size, strides, padding))
            # These are shared out and added up exactly, in any order.
            slopes = tf.round(tf.random.stateless_uniform(tf.shape(y), [1, 2]) * 64) * 216
            return y, places, tf.gradients(y, x, slopes)

        channels = draw.rng.choice([1, 3, 6, 24, 32])
        return pooled, numbers(draw, 2, *draw.rng.integers(3, 8, axes), channels)

    return case


def random(function):
    return lambda draw: (function, np.array([draw.size(), draw.size()]))


PARAMETERS = np.float32([0, 0.3, 1, 2.5, 9.9, 10, 400, np.inf, np.nan])
CASES = {
    "cumsum": scan(tf.cumsum, "f4"),
    "cumprod": scan(tf.cumprod, "i8"),
    "max_pool": pooling(tf.nn.max_pool, 2),
    "max_pool_of_odd_values": pooling(tf.nn.max_pool, 2, Draws.awkward),
    "max_pool_with_argmax": pooling(tf.nn.max_pool_with_argmax, 2),
    "max_pool3d": pooling(tf.nn.max_pool3d, 3),
    "avg_pool3d": pooling(tf.nn.avg_pool3d, 3),
    "uniform": random(tf.random.uniform),
    "integers": random(lambda shape: tf.random.uniform(shape, -5, 2**31 - 1, tf.int32)),
    "truncated_normal": random(tf.random.truncated_normal),
    "gamma": random(lambda shape: tf.random.gamma(tf.to_int32(shape), PARAMETERS)),
    "poisson": random(lambda shape: tf.random.poisson(PARAMETERS, shape)),
    "shuffle": lambda draw: (tf.random.shuffle, draw.numbers(draw.size(), 2)),
    "categorical": lambda draw: (
        lambda x: tf.random.categorical(x, 9),
        draw.awkward(draw.size(), draw.size(1)),
    ),
    "sampler": lambda draw: (
        lambda y: tf.random.log_uniform_candidate_sampler(y, 1, 20, True, 30),
        draw.ids(30, draw.size(), 1, dtype="i8"),
    ),
    "product": product,
    "sparse_segment_sum": chosen_segments(tf.sparse.segment_sum),
    "sparse_segment_mean": chosen_segments(tf.sparse.segment_mean, num_segments=9),
    "sparse_segment_sqrt_n": chosen_segments(tf.sparse.segment_sqrt_n),
    "segment_mean": sorted_segments(tf.segment_mean, "f8"),
    "segment_prod": sorted_segments(tf.segment_prod, "i4"),
    "segment_max": sorted_segments(tf.segment_max, "f4"),
    "segment_min": sorted_segments(tf.segment_min, "u1"),
    "reorder": on_sparse(tf.sparse.reorder),
    "reshape": on_sparse(lambda a: tf.sparse.reshape(a, [3, -1, 2, 2])),
    "to_dense": on_sparse(lambda a: tf.sparse.to_dense(a, 7)),
    "reduce_max": on_sparse(lambda a: tf.sparse.reduce_max(a, 1)),
    "softmax": on_sparse(tf.sparse.softmax),
    "times_dense": on_sparse(lambda a: a * tf.range(6.0)),
    "far_apart": lambda draw: (
        lambda i: tf.sparse.reorder(tf.SparseTensor(i, i[:, 0], [1, 1])),
        draw.awkward(draw.size(), 2, dtype="i8") >> draw.rng.choice([0, 1, 32, 33]),
    ),
    "where": lambda draw: (tf.where, draw.numbers(draw.size(), 3, draw.size())),
    "unique_floats": lambda draw: (tf.unique_with_counts, draw.awkward(draw.size())),
    "unique_integers": lambda draw: (tf.unique, draw.awkward(draw.size(), dtype="i8")),
    **{f"top_k_{dtype}": top_k(dtype) for dtype in ("f4", "f8", "i8", "u1")},
    **{f"search_{side}": search(side) for side in ("left", "right")},
    "in_top_k": lambda draw: (
        lambda x, targets: tf.nn.in_top_k(x, targets, 2),
        draw.awkward(20, length := draw.size())
        if draw.size() % 2
        else draw.numbers(20, length := 9),
        draw.ids(length, 20),
    ),
    "bincount": lambda draw: (lambda x: tf.bincount(x, maxlength=30), draw.ids(30, draw.size())),
    "histogram": lambda draw: (
        lambda x: tf.histogram_fixed_width(x, [-1.0, 2.0], 7),
        draw.awkward(draw.size(), draw.size() * 30),
    ),
    "partition": dealt_and_merged,
    "lookup": lookup,
}


def outcome(function, *arrays):
    with tf.Graph().as_default(), tf.Session() as session:
        tf.set_random_seed(3)
        inputs = [tf.placeholder(array.dtype, [None] * array.ndim) for array in arrays]
        try:
            return tf.nest.flatten(
                session.run(function(*inputs), dict(zip(inputs, arrays, strict=True)))
            )
        except tf.errors.InvalidArgumentError as error:
            return [error.message]


@pytest.fixture(autouse=True)
def on_numpy(monkeypatch):
    monkeypatch.setenv("HEADRACE_EXECUTOR", "numpy")
    monkeypatch.setattr(demand, "add", lambda elements: False)


@pytest.mark.parametrize("name", CASES)
def test_generated_code_agrees_with_the_plain_form(name, monkeypatch):
    succeeded = 0
    for seed in range(ROUNDS):
        case = CASES[name](Draws(seed))
        monkeypatch.setattr(demand, "is_met", False)
        expected = outcome(*case)
        monkeypatch.setattr(demand, "is_met", True)
        with guarded.guarding():
            np.testing.assert_equal(outcome(*case), expected, f"with seed {seed}")
        succeeded += not isinstance(expected[0], str)
    assert succeeded > 1


def test_threads_share_the_work_without_changing_it(monkeypatch):
    rng = np.random.default_rng(0)
    x, ids = rng.normal(size=(3000, 70)).astype("f"), rng.integers(0, 3000, 3000, "i4")

    def function(x, ids):
        means = with_gradient(tf.sparse.segment_mean(x, ids, tf.sort(ids)), x)
        merged = tf.dynamic_stitch([ids], [x]), tf.dynamic_partition(x, ids % 3, 3)
        counts = tf.histogram_fixed_width(x, [-1.0, 1.0])
        images = tf.reshape(x, [10, 20, 30, 35])
        pooled = with_gradient(tf.nn.max_pool(images, 2, 2, "SAME"), images)
        drawn = tf.random.uniform([99999]), tf.random.gamma([9999], 2), tf.cumsum(x, 1)
        return (
            pooled,
            drawn,
            means,
            merged,
            counts,
            tf.nn.top_k(x, 4),
            tf.searchsorted(tf.sort(x), x),
        )

    monkeypatch.setattr(demand, "is_met", False)
    expected = outcome(function, x, ids)
    monkeypatch.setattr(demand, "is_met", True)
    np.testing.assert_equal(outcome(function, x, ids), expected)


@pytest.mark.parametrize("function", [tf.random.normal, tf.random.truncated_normal])
def test_many_normals_begin_as_a_few_do(function):
    (few,) = outcome(lambda: function([30000]))
    with guarded.guarding():
        (many,) = outcome(lambda: function([200003]))
    np.testing.assert_allclose(many[:30000], few, rtol=1e-6)
    assert many[-30000:].std() == pytest.approx(few.std(), rel=0.02)


def overlaps_of(boxes):
    low, high = np.minimum(boxes[:, :2], boxes[:, 2:]), np.maximum(boxes[:, :2], boxes[:, 2:])
    sides = np.minimum(high[:, None], high) - np.maximum(low[:, None], low)
    shared, areas = sides.clip(0).prod(-1), (high - low).prod(-1)
    return shared / np.maximum(areas[:, None] + areas - shared, np.float32(1e-30))


def suppressed(overlaps, scores, limit, threshold, floor, sigma=0):
    """By the definition: take the best, and then lower or drop all the rest."""
    waiting, chosen = {at: score for at, score in enumerate(scores) if score > floor}, {}
    while waiting and len(chosen) < limit:
        best = max(waiting, key=waiting.get)
        chosen[best] = waiting.pop(best)
        for at, overlap in enumerate(overlaps[:, best]):
            if at in waiting:
                waiting[at] *= np.exp(-0.5 * overlap**2 / sigma) if sigma else 1
                if overlap >= threshold or waiting[at] <= floor:
                    del waiting[at]
    return chosen


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_suppression_follows_its_definition(seed):
    draw, image = Draws(seed), tf.image
    count, kinds = draw.size(), [1, 3][seed % 2]
    rule = limit, threshold, floor = draw.size(1), [0.0, 0.25, 0.5, 1.0][seed % 4], 0.125
    boxes = draw.numbers(2, count, kinds, 4) / 4
    scores = draw.rng.permutation(6 * count).reshape(2, count, 3).astype("f") / (6 * count or 1)
    own, tied = boxes[0, :, 0], scores[0, :, 0].round(1)
    given = draw.rng.random((count, count), "f")
    with guarded.guarding():
        hard, by_overlaps, soft, lowered, *combined = outcome(
            lambda: [
                image.non_max_suppression(own, tied, *rule),
                image.non_max_suppression_overlaps(given, tied, *rule),
                image.non_max_suppression_with_scores(own, scores[0, :, 0], *rule, 0.5),
                image.combined_non_max_suppression(boxes, scores, limit, 20, threshold, floor),
            ]
        )
    assert hard.tolist() == list(suppressed(overlaps_of(own), tied, *rule))
    assert by_overlaps.tolist() == list(suppressed(given, tied, *rule))
    expected = suppressed(overlaps_of(own), scores[0, :, 0], *rule, 0.5)
    assert soft.tolist() == list(expected)
    np.testing.assert_allclose(lowered, list(expected.values()), rtol=1e-5)
    for number, (corners, best, classes, total) in enumerate(zip(*combined, strict=True)):
        rows = []
        for kind in range(3):
            own = boxes[number, :, kind % kinds]
            found = suppressed(overlaps_of(own), scores[number, :, kind], *rule)
            rows += [[score, kind, *own[at].clip(0, 1)] for at, score in found.items()]
        assert np.c_[best, classes, corners][:total].tolist() == sorted(rows, reverse=True)[:20]
        assert not best[total:].any()


@pytest.mark.parametrize("dtype", ["f2", "f4"])
def test_boxes_are_outlined_as_far_as_they_are_in_the_image(dtype):
    draw = Draws(0)
    corners, colors = draw.rng.integers(-4, 13, (6, 9, 4)), draw.numbers(4, 3)
    expected = np.zeros((6, 9, 9, 3), dtype)
    with guarded.guarding():
        (drawn,) = outcome(
            lambda: tf.image.draw_bounding_boxes(expected, corners / 8, None, colors)
        )
    y, x = np.indices((9, 9))
    for image, number in np.ndindex(6, 9):
        top, left, bottom, right = corners[image, number]
        inside = (top <= y) & (y <= bottom) & (left <= x) & (x <= right)
        on_edge = (y == top) | (y == bottom) | (x == left) | (x == right)
        expected[image, inside & on_edge] = colors[number % 4]
    np.testing.assert_array_equal(drawn, expected)
