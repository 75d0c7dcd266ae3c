"""Lookup tables."""

import os
import tempfile

import numpy as np
from oracle import case, floats, freeform

WORDS = ["brain", "salad", "surgery"]
ASKED = [["salad", "tank"], ["", "brain"]]


def written(content):
    path = os.path.join(tempfile.mkdtemp(), "vocabulary.txt")
    with open(path, "wb") as file:
        file.write(content)
    return path


def pairs(tf, keys=WORDS, values=(0, 1, 2)):
    return tf.lookup.KeyValueTensorInitializer(keys, values, value_dtype=tf.int64)


@case("static", ASKED)
def _(tf, keys):
    table = tf.lookup.StaticHashTable(pairs(tf), -1)
    sparse = tf.SparseTensor([[0, 1], [2, 0]], keys[0], [3, 2])
    return table.lookup(keys), table.size(), table.lookup(sparse)


@case("static/numbers", [5, 7], order=0)
def _(tf, keys):
    entries = tf.lookup.KeyValueTensorInitializer([7, 9], [0.5, 1.5])
    return tf.contrib.lookup.HashTable(entries, -1.0).lookup(keys)


@case("buckets", ASKED, [42, -1000, 3], names=False)
def _(tf, keys, numbers):
    lookup = tf.contrib.lookup
    specs = lookup.FastHashSpec, lookup.StrongHashSpec((1, 2)), lookup.HasherSpec("legacy", None)
    tables = [lookup.index_table_from_tensor(WORDS, 1000, hasher_spec=spec) for spec in specs]
    tables += [
        tf.lookup.StaticVocabularyTable(pairs(tf), 7),
        lookup.IdTableWithHashBuckets(None, 5),
    ]
    by_number = lookup.index_table_from_tensor([3, 42], 100, dtype=tf.int32)
    return [(table.lookup(keys), table.size()) for table in tables], by_number.lookup(numbers)


@case("reverse", np.int64([2, 9]))
def _(tf, ids):
    return tf.contrib.lookup.index_to_string_table_from_tensor(WORDS).lookup(ids)


@case("files", ASKED, np.int64([1, 5]), names=False)
def _(tf, keys, ids):
    lookup = tf.contrib.lookup
    words, columns = written(b"brain\nsalad\ntank\n"), written(b"x,tank,1.5\ny,brain,-2\n")
    weights = lookup.TextFileInitializer(columns, tf.string, 1, tf.float32, 2, delimiter=",")
    return [
        lookup.index_table_from_file(words).lookup(keys),
        lookup.index_table_from_file(words, 3, vocab_size=2).lookup(keys),
        lookup.index_to_string_table_from_file(words).lookup(ids),
        lookup.HashTable(weights, 0.0).lookup(keys),
    ]


for name, content, options, words in [
    ("blank_line", b"a\n\nb\n", {}, "Invalid content"),
    ("too_short", b"a\nb\n", {"vocab_size": 3}, "Invalid vocab_size"),
    ("repeated", b"a\nb\na\n", {}, "different value for same key"),
    ("no_column", b"a\n", {"key_column_index": 1}, "Invalid number of columns"),
    ("not_a_number", b"a\tb\n", {"key_column_index": 0, "value_column_index": 1}, "not a valid"),
]:
    case(
        "files/" + name,
        lambda tf, content=content, options=options: tf.contrib.lookup.index_table_from_file(
            written(content), **options
        ).size(),
        raises=words,
    )


@freeform("uninitialized", raises="Table not initialized")
def _(tf):
    tf.Session().run(tf.lookup.StaticHashTable(pairs(tf), -1).lookup(tf.constant(WORDS)))


case(
    "wrong_keys", lambda tf, x: tf.lookup.StaticHashTable(pairs(tf), -1).lookup(x), [1], raises=True
)

for name, default, values in ("scalars", -1.0, floats(3)), ("vectors", [0.0, 1.0], floats(3, 2)):

    @case("mutable/" + name, ASKED, values)
    def _(tf, keys, values, default=default):
        table = tf.contrib.lookup.MutableHashTable(tf.string, tf.float32, default)
        with tf.control_dependencies([table.insert(WORDS, values)]):
            change = table.remove(tf.constant(["brain", "absent"]))
        return change, table.lookup(keys), table.size()


@case("mutable/misfit", raises="Expected shape [3] for value")
def _(tf):
    return tf.contrib.lookup.MutableHashTable(tf.string, tf.int64, -1).insert(WORDS, [1, 2])


@case("dense/reserved", raises="Using the empty_key")
def _(tf):
    return tf.lookup.experimental.DenseHashTable(tf.int64, tf.int64, -1, 0, -1).insert([0], [1])


# TensorFlow restores the saved buckets as they are, so each key must be where it will look.
for name, dtype, keys, empty, deleted in [
    ("integers", "int64", [3, 11, 19, -5, 4], 0, -1),
    ("strings", "string", [*WORDS, "a longer key than eight bytes", "x"], "", "$"),
    ("vectors", "int64", [[0, 1], [1, 2], [1, 3], [70, -9], [5, 5]], [0, 0], [-1, -1]),
]:

    @freeform("dense/" + name, floats(5, 2))
    def _(tf, values, kinds=(dtype, keys, empty, deleted)):
        dtype, keys, empty, deleted = kinds
        table = tf.contrib.lookup.MutableDenseHashTable(
            tf.as_dtype(dtype), tf.float32, [9.0, 9.0], empty, deleted, initial_num_buckets=4
        )
        with tf.Session() as session:
            session.run(table.insert(keys, values))
            return session.run([table.export(), table.lookup(keys[::-1]), table.size()])


@freeform("checkpoint")
def _(tf):
    path = os.path.join(tempfile.mkdtemp(), "model")
    with tf.name_scope("scope"):
        plain = tf.contrib.lookup.MutableHashTable(tf.string, tf.int64, -1, name="plain")
        dense = tf.contrib.lookup.MutableDenseHashTable(tf.string, tf.int64, -1, "", "$", 8)
    tables, saver = (plain, dense), tf.train.Saver()
    with tf.Session() as session:
        session.run([table.insert(WORDS, [4, 5, 6]) for table in tables])
        saver.save(session, path)
    with tf.Session() as session:
        session.run([table.insert(["stale"], [1]) for table in tables])
        saver.restore(session, path)
        found = session.run([table.lookup([*WORDS, "stale"]) for table in tables])
    return found, tf.train.list_variables(path)
