"""Vocabulary files as people save them, and tables in checkpoints."""

import pytest

from headrace import tf

CLEAN = "the\ncafé\nend\n"


def ids_in(tmp_path, content, **options):
    path = tmp_path / "vocabulary.txt"
    path.write_bytes(content)
    table = tf.contrib.lookup.index_table_from_file(path, **options)
    with tf.Session() as session:
        session.run(tf.tables_initializer())
        return session.run(table.lookup(tf.constant(["the", "café", "end", ""]))).tolist()


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-32"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.strip().encode(),
        (CLEAN + "\r\n\n").encode(),
    ],
)
def test_a_saved_file_reads_like_a_clean_one(tmp_path, content):
    assert ids_in(tmp_path, content) == [0, 1, 2, -1]


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        (b"the\n\nend\n", {}, "line 2 is blank"),
        (b"", {}, "is empty"),
        (b"word\tid\nthe\t0\n", {"key_column_index": 0, "value_column_index": 1}, "a header"),
        (b"the,0\n", {"key_column_index": 0, "value_column_index": 1}, "`delimiter`"),
    ],
)
def test_an_ambiguous_file_is_explained(tmp_path, content, options, words):
    with pytest.raises(tf.errors.InvalidArgumentError, match=words):
        ids_in(tmp_path, content, **options)


def test_two_unnamed_tables_are_both_saved(tmp_path):
    tables = [tf.contrib.lookup.MutableHashTable(tf.string, tf.int64, -1) for _ in range(2)]
    saver = tf.train.Saver()
    with tf.Session() as session:
        session.run([table.insert(["a"], [number]) for number, table in enumerate(tables)])
        path = saver.save(session, str(tmp_path / "model"))
    with tf.Session() as session:
        saver.restore(session, path)
        assert session.run([table.lookup("a") for table in tables]) == [0, 1]
