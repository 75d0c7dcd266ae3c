"""tf.data: what pipelines give, in which order, with which static shapes and errors."""

import collections
import os
import tempfile

import numpy as np
from oracle import freeform

Pair = collections.namedtuple("Pair", ["left", "right"])
MOST = 40


def plain(value):
    if isinstance(value, dict):
        return [[key, plain(item)] for key, item in sorted(value.items())]
    if isinstance(value, tuple):
        return [type(value).__name__] + [plain(item) for item in value]
    return np.asarray(value)


def described(spec):
    if isinstance(spec, dict):
        return [[key, described(item)] for key, item in sorted(spec.items())]
    if isinstance(spec, tuple):
        return [described(item) for item in spec]
    return f"{type(spec).__name__} {spec.dtype.name} {spec.shape}"


def drain(tf, session, element):
    found = []
    while len(found) < MOST:
        try:
            found.append(plain(session.run(element)))
        except tf.errors.OutOfRangeError:
            break
        except tf.errors.OpError as error:
            found.append(type(error).__name__)
    return found


def pipelines(family, **makers):
    """Each maker is given `tf`, `tf.data.Dataset` and `tf.data.experimental`."""

    def observe(tf, make):
        try:
            dataset = make(tf, tf.data.Dataset, tf.data.experimental)
        except (TypeError, ValueError) as error:
            return type(error).__name__
        iterator = dataset.make_initializable_iterator()
        with tf.Session() as session:
            try:
                session.run(iterator.initializer)
            except tf.errors.OpError as error:
                return type(error).__name__
            return described(dataset.element_spec), drain(tf, session, iterator.get_next())

    for name, make in makers.items():
        freeform(family + "/" + name)(lambda tf, make=make: observe(tf, make))


def sparse(tf):
    return tf.SparseTensor([[0, 1], [0, 3], [2, 0]], [1.0, 2.0, 3.0], [4, 5])


def ragged(tf, count):
    return tf.data.Dataset.range(count).map(lambda n: tf.range(n * 3 % 7))


def failing(tf, count):
    """Numbers, of which 2 fails."""
    table = np.arange(count)
    return tf.data.Dataset.range(count).map(
        lambda n: tf.gather(table, n + count * tf.cast(tf.equal(n, 2), tf.int64))
    )


def words(prefix):
    for size in range(3):
        yield {"word": prefix * size, "sizes": [size] * size}, size


pipelines(
    "sources",
    nested=lambda tf, D, X: D.from_tensor_slices(
        {"b": Pair(np.eye(2), ["x", "y"]), "a": ([1, 2], [[True], [False]])}
    ),
    one=lambda tf, D, X: D.from_tensors(([1, 2], sparse(tf))),
    sparse=lambda tf, D, X: D.from_tensor_slices((sparse(tf), [5, 6, 7, 8])),
    sparse_parts=lambda tf, D, X: D.from_sparse_tensor_slices(sparse(tf)),
    scalar=lambda tf, D, X: D.from_tensor_slices(1),
    uneven=lambda tf, D, X: D.from_tensor_slices(([1], [1, 2])),
    backwards=lambda tf, D, X: D.range(9, -2, -4),
    no_step=lambda tf, D, X: D.range(0, 3, 0),
    generator=lambda tf, D, X: D.from_generator(
        words,
        ({"word": tf.string, "sizes": tf.int32}, tf.float32),
        ({"word": [], "sizes": [None]}, []),
        args=["ab"],
    ).repeat(2),
    bad_generator=lambda tf, D, X: D.from_generator(lambda: [1, "a", [1], 2], tf.int64, []),
    counter=lambda tf, D, X: X.Counter(3, -2, tf.int32).take(4),
    random=lambda tf, D, X: X.RandomDataset(7).take(6),
)
pipelines(
    "order",
    chain=lambda tf, D, X: D.range(9).skip(2).shard(3, 1).repeat(3).take(5).enumerate(4),
    empty_forever=lambda tf, D, X: D.range(3).skip(-1).repeat(),
    zip=lambda tf, D, X: D.zip({"a": D.range(3), "b": (D.range(9).batch(2), D.range(1).repeat())}),
    concatenate=lambda tf, D, X: D.from_tensors([1, 2]).concatenate(D.from_tensors([3])),
    concatenate_types=lambda tf, D, X: D.range(2).concatenate(D.from_tensors(1.0)),
    cached=lambda tf, D, X: D.range(5).shuffle(5, 1).cache().repeat(2).prefetch(2),
    unique=lambda tf, D, X: D.range(20).map(lambda n: n * n % 7).apply(X.unique()),
    choose=lambda tf, D, X: X.choose_from_datasets(
        [D.range(1), D.range(5, 9)], D.from_tensor_slices(np.int64([0, 0, 1, 1, 3, 1]))
    ),
    sample=lambda tf, D, X: X.sample_from_datasets([D.range(5), D.range(10, 15)], [0.3, 0.7], 7),
)
pipelines(
    "shuffle",
    epochs=lambda tf, D, X: D.range(10).shuffle(4, 7).repeat(3).batch(30),
    after_batch=lambda tf, D, X: D.range(10).shuffle(4, 7).batch(10).repeat(3),
    same_order=lambda tf, D, X: D.range(10).shuffle(20, 7, False).repeat(2).batch(20),
    fused=lambda tf, D, X: D.range(10).apply(X.shuffle_and_repeat(3, 2, 5)).batch(20),
    chunks=lambda tf, D, X: D.range(5000).shuffle(1500, 3).shard(100, 0).batch(50),
    ragged=lambda tf, D, X: ragged(tf, 9).shuffle(3, 2),
    one=lambda tf, D, X: D.range(3).shuffle(1, 2),
    none=lambda tf, D, X: D.range(3).shuffle(0),
)
pipelines(
    "batches",
    dropped=lambda tf, D, X: D.range(7).batch(3, drop_remainder=True),
    sparse=lambda tf, D, X: D.from_tensor_slices(sparse(tf)).batch(3),
    sparse_again=lambda tf, D, X: (
        D.from_tensor_slices(sparse(tf)).batch(2).batch(2).apply(X.unbatch())
    ),
    misfit=lambda tf, D, X: ragged(tf, 3).batch(2),
    padded=lambda tf, D, X: (
        ragged(tf, 5)
        .map(lambda row: (row, {"text": tf.as_string(row), "size": tf.size(row)}))
        .padded_batch(
            3, ([7], {"text": [None], "size": []}), (np.int64(-1), {"text": "?", "size": 0})
        )
    ),
    padded_by_tensor=lambda tf, D, X: ragged(tf, 4).padded_batch(2, tf.constant([-1], tf.int64)),
    too_small=lambda tf, D, X: ragged(tf, 4).padded_batch(2, [3]),
    to_sparse=lambda tf, D, X: ragged(tf, 4).apply(X.dense_to_sparse_batch(3, [8])),
    map_and_batch=lambda tf, D, X: D.range(5).apply(X.map_and_batch(lambda n: [n, -n], 2)),
    sliding=lambda tf, D, X: D.range(9).apply(tf.contrib.data.sliding_window_batch(3, None, 2, 2)),
    buckets=lambda tf, D, X: ragged(tf, 12).apply(
        X.bucket_by_sequence_length(tf.size, [2, 5], [3, 2, 2])
    ),
    bucket_boundaries=lambda tf, D, X: ragged(tf, 9).apply(
        X.bucket_by_sequence_length(tf.size, [4, 8], [2, 2, 2], pad_to_bucket_boundary=True)
    ),
)
pipelines(
    "functions",
    filter=lambda tf, D, X: D.range(30).filter(lambda n: tf.equal(n % 7, 1)),
    bad_filter=lambda tf, D, X: D.range(3).filter(lambda n: n),
    named=lambda tf, D, X: D.from_tensor_slices(Pair([1, 2], [3, 4])).map(lambda p: p.right, 2),
    branches=lambda tf, D, X: D.range(4).map(lambda n: tf.cond(n > 1, lambda: -n, lambda: n)),
    random=lambda tf, D, X: D.range(2).map(lambda n: tf.random_uniform([], seed=3)).repeat(2),
    scan=lambda tf, D, X: D.range(4).apply(
        X.scan(np.int64([0]), lambda seen, n: (tf.concat([seen, [n]], 0), seen))
    ),
    take_while=lambda tf, D, X: D.range(30).apply(X.take_while(lambda n: n < 11)).batch(20),
    flat_map=lambda tf, D, X: D.range(4).flat_map(lambda n: D.range(n).map(lambda m: m * n)),
    interleave=lambda tf, D, X: (
        D.from_tensor_slices(np.int64([9, 0, 14, 3, 8]))
        .interleave(lambda n: D.range(n * 100, n * 101), 3, 2)
        .batch(40)
    ),
    parallel_interleave=lambda tf, D, X: (
        D.from_tensor_slices(np.int64([4, 0, 7, 3, 5]))
        .apply(X.parallel_interleave(lambda n: D.range(n * 100, n * 101), 2, 3))
        .batch(40)
    ),
    windows=lambda tf, D, X: D.range(9).window(3, 2, 2).flat_map(lambda w: w.batch(3)),
    far_windows=lambda tf, D, X: (
        D.zip((D.range(12), D.range(5, 30)))
        .window(2, 5, 1, True)
        .flat_map(lambda a, b: D.zip((a, b)).batch(2))
    ),
    groups=lambda tf, D, X: D.range(11).apply(
        X.group_by_window(lambda n: 2 - n % 3, lambda key, window: window.batch(3), 3)
    ),
    reducer=lambda tf, D, X: D.range(9).apply(
        X.group_by_reducer(lambda n: -n % 4, X.Reducer(lambda k: k, tf.add, lambda s: s * 10))
    ),
)
pipelines(
    "errors",
    in_place=lambda tf, D, X: failing(tf, 12),
    take=lambda tf, D, X: failing(tf, 9).take(4),
    skip=lambda tf, D, X: failing(tf, 7).skip(3),
    batch=lambda tf, D, X: failing(tf, 9).batch(3),
    prefetch=lambda tf, D, X: failing(tf, 5).prefetch(3).enumerate(),
    ignored=lambda tf, D, X: failing(tf, 9).apply(X.ignore_errors()).batch(3),
)


def written(name, content):
    path = os.path.join(FOLDER.name, name)
    with open(path, "wb") as file:
        file.write(content)
    return path


def examples(tf):
    path = os.path.join(FOLDER.name, "examples")
    with tf.python_io.TFRecordWriter(path) as writer:
        for index in range(5):
            example = tf.train.Example()
            example.features.feature["n"].int64_list.value.append(index)
            example.features.feature["many"].float_list.value.extend(range(index % 3))
            writer.write(example.SerializeToString())
    return path


def features(tf):
    return {"n": tf.FixedLenFeature([], tf.int64), "many": tf.VarLenFeature(tf.float32)}


FOLDER = tempfile.TemporaryDirectory()
TABLE = b'id,big,x,text,none\n1,3000000000,.5,"a,""b""\nc",\n2,1,,NA,\n3,2,1e3,7,\n'
pipelines(
    "files",
    lines=lambda tf, D, X: tf.data.TextLineDataset(
        [written("a", b"1\r\n\n2"), written("b", b"3\n4\n")], num_parallel_reads=2
    ),
    fixed=lambda tf, D, X: tf.data.FixedLengthRecordDataset(written("c", b"<<aabbcc>"), 2, 2, 1),
    records=lambda tf, D, X: (
        tf.data.TFRecordDataset(examples(tf))
        .map(lambda record: tf.parse_single_example(record, features(tf)))
        .batch(3)
    ),
    features=lambda tf, D, X: X.make_batched_features_dataset(
        examples(tf), 4, features(tf), label_key="n", num_epochs=2, shuffle_seed=5
    ),
    csv=lambda tf, D, X: X.CsvDataset(
        written("d", TABLE),
        [tf.int32, [9.0], "-"],
        header=True,
        na_value="NA",
        select_cols=[0, 2, 3],
    ),
    bad_csv=lambda tf, D, X: X.CsvDataset(written("e", b"1,2\nx,3\n4\n,5\n6,7"), [tf.int32, 0]),
    one_column=lambda tf, D, X: X.CsvDataset(written("f", b"1\n\n2\n"), [[7]]),
    inferred=lambda tf, D, X: X.make_csv_dataset(
        written("g", TABLE), 2, label_name="id", num_epochs=2, shuffle_seed=3
    ),
)


@freeform("iterators")
def _(tf):
    D, limit = tf.data.Dataset, tf.placeholder(tf.int64, [])
    shared = tf.data.Iterator.from_structure(tf.int64, [])
    starts = [shared.make_initializer(D.range(limit)), shared.make_initializer(D.range(7, 9))]
    once = D.range(20, 23).make_one_shot_iterator()
    handle = tf.placeholder(tf.string, [])
    fed = tf.data.Iterator.from_string_handle(handle, tf.int64, []).get_next()
    optional = tf.data.experimental.get_next_as_optional(once)
    last = tf.cond(optional.has_value(), optional.get_value, lambda: tf.constant(-1, tf.int64))
    with tf.Session() as session:
        handles = session.run([shared.string_handle(), once.string_handle()])
        found = []
        for start in starts:
            session.run(start, {limit: 3})
            found += [session.run(fed, {handle: each}) for each in handles]
        return found, drain(tf, session, shared.get_next()), [session.run(last) for _ in "ab"]


@freeform("whole_datasets")
def _(tf):
    D, X = tf.data.Dataset, tf.data.experimental
    sized = [
        D.range(7).batch(2), D.range(7).skip(2).repeat(3), D.range(1).repeat(),
        D.range(7).filter(lambda n: n > 1), D.zip((D.range(3), D.range(1).repeat())),
        D.range(0).repeat(), D.range(3).concatenate(D.range(9).take(2)),
    ]  # fmt: skip
    total = D.range(5).reduce((0.0, 0), lambda s, n: (s[0] + tf.to_float(n), s[1] + 1))
    with tf.Session() as session:
        only = X.get_single_element(D.range(3).batch(3))
        return session.run([[X.cardinality(dataset) for dataset in sized], total, only])
