"""A map that runs on whole batches gives what running it on each record gives."""

import numpy as np
import pytest

from headrace import tf
from headrace.ops.batching import BatchedFunction

RECORDS = 21


def checked(x):
    with tf.control_dependencies([tf.assert_greater(tf.reduce_sum(x), -3.0)]):
        return tf.identity(x)


def index(x):
    return tf.cast(tf.abs(x) * 2, tf.int32)


def flat(x):
    return tf.reshape(x, [-1])


#: Each takes and gives a float32 matrix. Some fail for some shapes or values.
STEPS = [
    lambda x: x * 2 - tf.reduce_mean(x),
    lambda x: x + tf.reduce_max(x, -1, keepdims=True),
    lambda x: x - tf.reduce_min(x, [0]),
    lambda x: tf.add(x, [1.0, 2.0, 3.0]),
    lambda x: tf.clip_by_value(x, -1.0, tf.reduce_max(tf.abs(x))),
    lambda x: tf.where(x > 0, x, tf.zeros_like(x)),
    lambda x: tf.where(x[:, 0] > 0, x, -x),
    lambda x: tf.where(x[0, 0] > 0, x, -x),
    lambda x: tf.where_v2(x[0] > 0, x, 7.0),
    lambda x: tf.transpose(x),
    lambda x: tf.reshape(x, [2, -1]),
    lambda x: tf.reshape(x, tf.reverse(tf.shape(x), [0])),
    lambda x: tf.squeeze(tf.expand_dims(x, -2), 1),
    lambda x: tf.concat([x, tf.ones_like(x), x], -1),
    lambda x: tf.concat([x, [[1.0, 2.0, 3.0]]], 0),
    lambda x: tf.stack([x[0], x[-1]], 1),
    lambda x: tf.add_n(tf.unstack(tf.stack([x, x * x], -1), 2, -1)),
    lambda x: tf.split(x, 2, 1)[1],
    lambda x: tf.split(x, [1, -1])[0],
    lambda x: x[::-1, 1:],
    lambda x: x[..., None, 1],
    lambda x: x[index(x[0, 0]) :],
    lambda x: tf.slice(x, [0, 1], [-1, 2]),
    lambda x: tf.tile(x, [1, 2]),
    lambda x: tf.pad(x, [[1, 0], [0, 2]], constant_values=5.0),
    lambda x: tf.pad(x, [[0, 1], [1, 0]], "REFLECT"),
    lambda x: tf.fill([tf.size(x), tf.rank(x)], x[0, 0]),
    lambda x: tf.one_hot(index(x[0]), 4, axis=0),
    lambda x: tf.one_hot(tf.argmax(x, -1), 3),
    lambda x: tf.gather([1.0, 2.0, 3.0, 4.0, 5.0], index(x)),
    lambda x: tf.gather(x, [1, 0], axis=-1),
    lambda x: tf.gather(x, index(x[0]) // 3),
    lambda x: tf.cumsum(x, 0, exclusive=True),
    lambda x: tf.nn.softmax(x),
    lambda x: tf.bitcast(tf.bitcast(x, tf.uint8), tf.float32),
    lambda x: tf.matmul(x, x, transpose_b=True),
    lambda x: tf.nn.bias_add(tf.matmul(tf.round(x), [[1.0, 2], [3, 4], [5, 6]]), [1.0, 2.0]),
    lambda x: tf.matmul(tf.round(x), [[1.0, 2], [3, 4]], transpose_a=True),
    lambda x: tf.real(tf.signal.rfft(tf.round(x), [4])),
    lambda x: tf.reduce_sum(tf.signal.frame(tf.round(x), 2, 1, axis=0), 1),
    lambda x: x * x[:1] + x[:, :1] * [[2.0]],
    lambda x: tf.sparse_to_dense([[0, 1], [1, 0]], [2, 2], flat(x)[:2]),
    lambda x: tf.abs(tf.boolean_mask(flat(x), flat(x) > 0) - 1)[None],
    lambda x: tf.check_numerics(tf.log(x + 1.5), "log"),
    lambda x: tf.string_to_number(tf.as_string(x, precision=2)),
    checked,
]


def example(record):
    parsed = tf.parse_single_example(
        record,
        {
            "raw": tf.FixedLenFeature([], tf.string),
            "n": tf.FixedLenFeature([2], tf.int64, [8, 9]),
            "many": tf.VarLenFeature(tf.float32),
        },
    )
    dense = tf.sparse_tensor_to_dense(parsed["many"])
    return parsed["many"], parsed["n"], tf.decode_raw(parsed["raw"], tf.int16), dense * 2


def sequence(record):
    spec = {"many": tf.FixedLenSequenceFeature([], tf.float32, allow_missing=True)}
    return tf.parse_single_example(record, spec)["many"]


def pairs(line):
    words = tf.string_split([line], " ").values
    split = tf.string_split(words[1:], ":")
    return tf.string_to_number(words[0]), tf.reshape(split.values, split.dense_shape), split


def text(line):
    words = tf.strings.split([line], " ").values
    marked = tf.string_join([words, tf.strings.substr(line, 0, 2), "!"], "-")
    return (
        tf.string_to_hash_bucket_fast(tf.strings.regex_replace(words, ":", "="), 100),
        tf.reduce_join(marked, 0),
        tf.strings.length(tf.strings.strip(line)),
    )


def columns(line):
    return tf.decode_csv(line, [[0.0], ["-"], ["-"]], " ")


def examples(rng):
    for _ in range(RECORDS):
        message = tf.train.Example()
        feature = message.features.feature
        feature["raw"].bytes_list.value.append(rng.bytes(rng.choice([4, 4, 4, 4, 6, 3])))
        feature["many"].float_list.value.extend(rng.random(rng.integers(3)))
        if rng.random() < 0.8:
            feature["n"].int64_list.value.extend(rng.integers(9, size=rng.choice([2] * 9 + [1])))
        yield message.SerializeToString()


def lines(rng):
    for _ in range(RECORDS):
        words = [f"{n}:{n / 4}" for n in rng.integers(99, size=rng.choice([2] * 8 + [0, 3]))]
        yield " ".join([rng.choice(["1", "0.5"] * 6 + ["x"]), *words]).encode()


def matrices(rng):
    heights = [2] if rng.random() < 0.7 else [1, 2, 4]
    width = rng.choice([2, 3, 4])
    return [rng.normal(size=(rng.choice(heights), width)).astype("f") for _ in range(RECORDS)]


def one_at_a_time(function, records, dtype, shape):
    fed = tf.placeholder(dtype, shape)
    result, found = function(fed), []
    with tf.Session() as session:
        session.run(tf.tables_initializer())
        for record in records:
            try:
                found.append(session.run(result, {fed: record}))
            except tf.errors.OpError as error:
                found.append(error)
    return found


@pytest.fixture
def agree(read, monkeypatch):
    """Compares the two ways, and gives how many records went through a batch."""
    monkeypatch.setenv("HEADRACE_EXECUTOR", "numpy")
    calls, run = [], BatchedFunction.__call__

    def spy(self, size, *inputs):
        results = run(self, size, *inputs)
        calls.append((size, results is not None))
        return results

    monkeypatch.setattr(BatchedFunction, "__call__", spy)

    def compare(function, records, dtype, shape):
        calls.clear()
        expected = one_at_a_time(function, records, dtype, shape)
        source = tf.data.Dataset.from_generator(lambda: records, dtype, shape)
        # A filled shuffle buffer hands its elements on together, in the order of its seed.
        numbered = source.enumerate().shuffle(RECORDS + 1, seed=1)
        order = [number for number, _ in read(numbered)]
        found = read(numbered.map(lambda _, record: function(record)))
        for number, ours in zip(order, found, strict=True):
            theirs = expected[number]
            if isinstance(theirs, Exception):
                assert (type(ours), ours.op.type) == (type(theirs), theirs.op.type)
                continue
            for a, b in zip(tf.nest.flatten(ours), tf.nest.flatten(theirs), strict=True):
                np.testing.assert_array_equal(a, b, strict=True)
        if not any(isinstance(value, Exception) for value in expected):
            assert all(succeeded for _, succeeded in calls), "a rule failed on sound records"
        return sum(size for size, succeeded in calls if succeeded)

    return compare


@pytest.mark.parametrize("seed", range(3))
def test_chains_of_ops(agree, seed):
    rng, batched = np.random.default_rng(seed), 0
    for first in STEPS:
        steps = [first, *(STEPS[i] for i in rng.integers(len(STEPS), size=seed))]

        def chain(x, steps=steps):
            for step in steps:
                x = step(x)
            return x

        with tf.Graph().as_default():
            try:
                chain(tf.placeholder(tf.float32, [None, None]))
            except ValueError:
                continue  # their static shapes do not fit
            batched += agree(chain, matrices(rng), tf.float32, [None, None])
    assert batched > len(STEPS) * RECORDS // 3


@pytest.mark.parametrize(
    ("function", "make"),
    [(example, examples), (sequence, examples), (pairs, lines), (text, lines), (columns, lines)],
)
def test_parsers(agree, function, make):
    for seed in range(3):
        assert agree(function, list(make(np.random.default_rng(seed))), tf.string, [])


def test_a_function_with_state_never_runs_ahead():
    counter = tf.Variable(0, dtype=tf.int64)
    dataset = tf.data.Dataset.range(100).map(lambda n: counter.assign_add(1) + n).map(tf.negative)
    iterator = dataset.batch(3).make_initializable_iterator()
    batch = iterator.get_next()
    with tf.Session() as session:
        session.run([counter.initializer, iterator.initializer])
        assert session.run(batch).tolist() == [-1, -3, -5]
        assert session.run(counter) == 3
        session.run(counter.assign(10))
        assert session.run(batch).tolist() == [-14, -16, -18]


def test_unseeded_draws_differ_from_record_to_record(read):
    def draws(n):
        return tf.random_uniform([2], dtype=tf.float64), tf.random_uniform([], n, n + 3, tf.int64)

    ((fractions, integers),) = read(tf.data.Dataset.range(300).map(draws).batch(300))
    assert len(np.unique(fractions)) == 600
    assert set(integers - np.arange(300)) == {0, 1, 2}


def test_lookups_in_a_fixed_table(agree):
    def ids(line):
        with tf.init_scope():
            table = tf.contrib.lookup.index_table_from_tensor(["1", "0.5"], num_oov_buckets=9)
        return table.lookup(tf.string_split([line], " :").values)

    assert agree(ids, list(lines(np.random.default_rng(0))), tf.string, []) == RECORDS
