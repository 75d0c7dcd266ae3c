"""The generated parsers, against protobuf and against Python's csv module."""

import collections
import csv
import io

import guarded
import numpy as np
import pytest
from google.protobuf.message import DecodeError

from headrace import tf
from headrace.formats import csv as rows
from headrace.formats.examples import Feature, Layout, parse_examples

KINDS = {"a": tf.string, "ab": tf.float32, "a\0": tf.int64, "é": tf.int64, "k" * 130: tf.string}
FIELDS = {tf.string: "bytes_list", tf.float32: "float_list", tf.int64: "int64_list"}
SPARSE = [
    Feature(key.encode(), kind, None, of) for of in (False, True) for key, kind in KINDS.items()
]


@pytest.fixture(autouse=True)
def guard_pages(monkeypatch):
    """Results reach the kernels inside an object array, so they are made with their guards."""
    plain = np.empty

    class Fenced:
        def __getattr__(self, name):
            return getattr(np, name)

        def empty(self, shape, dtype):
            made = plain(shape, dtype)
            return made if made.dtype.hasobject else guarded.fenced(made)

    for module in ("examples.parsing", "csv.rows"):
        monkeypatch.setattr(f"headrace.formats.{module}.np", Fenced())
    with guarded.guarding(), tf.Graph().as_default():
        yield


def fill(rng, feature, kind, count):
    numbers = (rng.integers(-(2**63), 2**63, count) >> rng.integers(0, 64, count)).tolist()
    values = [rng.bytes(n % 200) for n in numbers] if kind is tf.string else numbers
    getattr(feature, FIELDS[kind]).value.extend(values)


def random_record(rng, counts=(0, 1, 1, 3, 40)):
    example = tf.train.SequenceExample()
    for key, kind in KINDS.items():
        if rng.integers(3):
            fill(rng, example.context.feature[key], kind, rng.choice(counts))
        for _ in range(rng.integers(3)):
            step = example.feature_lists.feature_list[key].feature.add()
            fill(rng, step, kind, rng.choice(counts))
    return example.SerializeToString()


def by_protobuf(records, feature):
    """Each value, by its record, its step and its place."""
    entries, key = {}, feature.key.decode()
    for row, record in enumerate(records):
        example = tf.train.SequenceExample.FromString(record)
        lists, context = example.feature_lists.feature_list, example.context.feature
        for step, held in enumerate(lists[key].feature if feature.is_list else [context[key]]):
            for place, value in enumerate(getattr(held, FIELDS[feature.dtype]).value):
                entries[row, *[step] * feature.is_list, place] = value
    return entries


def assert_protobuf_agrees(records, features, apart=False):
    parsed = parse_examples(records, Layout(features, True), [None] * len(features), apart=apart)
    for feature, values, indices in zip(features, *parsed[:2], strict=True):
        expected = by_protobuf(records, feature)
        assert indices.tolist() == [list(index[apart:]) for index in expected]
        np.testing.assert_equal(values.tolist(), list(expected.values()))


@pytest.mark.parametrize("apart", [False, True])
def test_sparse_features_are_what_protobuf_finds(apart):
    rng = np.random.default_rng(0)
    for count in (0, 1, 2, 30):
        records = [random_record(rng) for _ in range(count)]
        records[1::4] = [record + random_record(rng) for record in records[1::4]]  # merged
        assert_protobuf_agrees(guarded.fenced_strings(records), SPARSE, apart)


def test_blocks_are_padded_to_the_longest():
    rng = np.random.default_rng(1)
    records = guarded.fenced_strings(random_record(rng, [2]) for _ in range(20))
    for key, kind in KINDS.items():
        for shape, is_list in [((2,), False), ((None,), False), ((2,), True)]:
            feature, filler = (
                Feature(key.encode(), kind, shape, is_list),
                b"?" if kind is tf.string else 7,
            )
            default = np.full(
                2 if shape == (2,) and not is_list else (), filler, kind.as_numpy_dtype
            )
            (found,) = parse_examples(records, Layout([feature], True), [default]).values
            expected = np.full_like(found, filler)
            for index, value in by_protobuf(records, feature).items():
                expected[index] = value
            assert found.shape == (20, *[2] * is_list, 2) and found.tolist() == expected.tolist()


def test_unpacked_numbers_and_unknown_fields_are_read():
    def field(number, content):
        return bytes([8 * number + 2, len(content)]) + content

    unpacked = field(3, b"\x08\x05\x08\x81\x01" + field(1, b"\x06"))
    record = field(1, field(1, field(2, unpacked) + field(1, b"n"))) + b"\x38\x01"
    parsed = tf.parse_example([b"", record], {"n": tf.VarLenFeature(tf.int64)})["n"]
    assert tf.Session().run(parsed.values).tolist() == [5, 129, 6]


def test_a_damaged_record_is_refused_or_read_as_protobuf_reads_it():
    rng, outcomes = np.random.default_rng(2), collections.Counter()
    sound = sorted((random_record(rng, [1]) for _ in range(100)), key=len)[:20]
    layout = Layout(SPARSE, True)
    for _ in range(250):
        record = bytearray(sound[rng.integers(len(sound))])
        record[rng.integers(min(len(record), 60))] = rng.integers(256)
        records = guarded.fenced_strings([bytes(record[: rng.choice([999, 999, 999, 30])])])
        try:
            assert_protobuf_agrees(records, SPARSE)
            outcomes["read"] += 1
        except tf.errors.InvalidArgumentError:
            outcomes["refused"] += 1
        except DecodeError:  # in a feature that is not asked for, as its key is now another
            parse_examples(records, layout, [None] * len(SPARSE))
    assert min(outcomes["read"], outcomes["refused"]) > 30


def test_records_parsed_in_bulk_are_as_each_alone():
    rng = np.random.default_rng(3)
    records = [random_record(rng, [2]) for _ in range(30)]
    blocks, sparse = tf.FixedLenSequenceFeature([2], tf.int64, True), tf.VarLenFeature(tf.string)
    context = {"a": sparse, "ab": tf.FixedLenFeature([2], tf.float32, [1, 2])}

    def parse(record):
        return (
            tf.parse_single_example(record, {**context, "é": blocks}),
            tf.parse_single_sequence_example(record, context, {"a": sparse, "é": blocks}),
        )

    record = tf.placeholder(tf.string, [])
    alone, source = parse(record), tf.data.Dataset.from_tensor_slices(records)
    following = source.map(parse).make_one_shot_iterator().get_next()
    with tf.Session() as session:
        for each in records:
            np.testing.assert_equal(session.run(following), session.run(alone, {record: each}))


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("selected", [(), (1, 3)])
def test_fields_are_what_python_wrote(quoting, selected):
    rng, kinds = np.random.default_rng(4), [tf.float64, tf.string, tf.int32, tf.int64, tf.string]
    table, lines = [], []
    for _ in range(100):
        first, last = ("".join(rng.choice(list('a ;"\né'), rng.integers(5))) for _ in "12")
        row = [rng.normal(), first, *rng.integers(-(2**31), 2**31, 2).tolist(), last]
        csv.writer(line := io.StringIO(), delimiter=";", quoting=quoting).writerow(row)
        table.append([x.encode() if type(x) is str else x for x in row])
        lines.append(line.getvalue().encode())
    places, dialect = selected or range(5), rows.Dialect(b";", selected=selected)
    columns = [rows.Column(kinds[p], b"" if kinds[p] is tf.string else None) for p in places]
    found = rows.parse_rows(guarded.fenced_strings(lines), columns, dialect)
    assert [column.tolist() for column in found] == [[row[p] for row in table] for p in places]


def test_any_row_is_read_or_refused():
    rng, read = np.random.default_rng(5), 0
    pieces = [
        b",",
        b",",
        b'"',
        b'""',
        b"1",
        b" ",
        b"\r",
        b"\0",
        b"\xef\xbb\xbf",
        b"\xc2\xa0",
        b"\xc2",
    ]
    columns = [rows.Column(tf.float32, 0), rows.Column(tf.string, b"")]
    for _ in range(400):
        row = b"".join(pieces[i] for i in rng.integers(len(pieces), size=rng.integers(6)))
        try:
            (number,), _ = rows.parse_rows(guarded.fenced_strings([row]), columns, rows.Dialect())
        except tf.errors.InvalidArgumentError:
            continue
        read += 1
        assert number == int(b"0" + b"1" * row.partition(b",")[0].count(b"1"))
    assert read > 20
