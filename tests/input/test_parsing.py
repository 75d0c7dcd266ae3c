import numpy as np
import pytest

from headrace import tf
from headrace.formats import protos
from headrace.formats.examples import columns, wire

KEYS = ["a", "ab", "a\0", "é", "k" * 130]
WANTED = [(key, kind) for key in KEYS for kind in columns.FIELD_OF_KIND]


def random_record(rng):
    example = tf.train.Example()
    for key in rng.permutation(len(KEYS))[: rng.integers(1, 6)]:
        feature, count = example.features.feature[KEYS[key]], rng.choice([0, 1, 1, 3, 40])
        numbers = rng.integers(-(2**63), 2**63, count) >> rng.integers(0, 64, count)
        match rng.integers(4):
            case 0:
                feature.bytes_list.value.extend(rng.bytes(n % 200) for n in numbers.tolist())
            case 1:
                feature.float_list.value.extend(rng.normal(size=count))
            case 2:
                feature.int64_list.value.extend(numbers)
    return example.SerializeToString()


def assert_protobuf_agrees(records, found):
    maps = [protos.Example.FromString(record).features.feature for record in records]
    for (key, kind), column in zip(WANTED, found, strict=True):
        expected = columns.column_of([held.get(key) for held in maps], kind)
        for actual, wanted in zip(column, expected, strict=True):
            np.testing.assert_array_equal(actual, wanted, strict=True)


def test_numpy_finds_what_protobuf_does():
    rng = np.random.default_rng(0)
    for count in (1, 2, 5, 200):
        records = [random_record(rng) for _ in range(count)]
        assert_protobuf_agrees(records, wire.find_columns(records, WANTED))


def test_numpy_never_misreads_a_damaged_record():
    rng, refused = np.random.default_rng(1), 0
    sound = [record for _ in range(60) if len(record := random_record(rng)) < 100]
    sound = [record for record in sound if "é".encode() not in record]  # NumPy checks no UTF-8
    for _ in range(400):
        record = bytearray(sound[rng.integers(len(sound))])
        record[rng.integers(len(record))] = rng.integers(128)
        records = [sound[0], bytes(record[: rng.choice([1000, len(record) - 1], p=[0.9, 0.1])])]
        if (found := wire.find_columns(records, WANTED)) is None:
            refused += 1
        else:
            assert_protobuf_agrees(records, found)
    assert 100 < refused < 400


def failure(tensors):
    with tf.Session() as session, pytest.raises(tf.errors.InvalidArgumentError) as caught:
        session.run(tensors)
    return caught.value.message


def test_a_missing_feature_lists_those_that_are_there():
    example = tf.train.Example(features={"feature": {"label": {"int64_list": {"value": [1]}}}})
    spec = {"labels": tf.FixedLenFeature([], tf.int64)}
    assert "nearest is 'label'" in failure(tf.parse_example([example.SerializeToString()], spec))
    assert "JPEG" in failure(tf.parse_single_example(b"\xff\xd8\xff\xe0", spec))


DEFAULTS = [[0], [0.0], [""]]


@pytest.mark.parametrize(
    "row",
    [
        "\ufeff1,2.5,a b",
        "1,2.5,a b\r",
        "1,2.5,a b\r\n",
        '"1","2.5","a b"',
        ' 1 ,\t2.5\u00a0, "a b" ',
    ],
)
def test_rows_as_people_save_them_read_like_clean_ones(row):
    with tf.Session() as session:
        assert session.run(tf.decode_csv(row, DEFAULTS)) == [1, 2.5, b"a b"]


@pytest.mark.parametrize(
    ("row", "quote", "advice"),
    [
        ("", "''", "blank line"),
        ("1;2.5;a", "'1;2.5;a'", "field_delim=';'"),
        ("1;2,5;a", "'1;2,5;a'", "decimal commas"),
        ("1\t2.5\ta", r"'1\t2.5\ta'", "tabs"),
        ('1,"2,5",a', '"2,5"', "decimal comma"),
        ("1,2,5,a", "'1,2,5,a'", "Decimal commas"),
        ('"1,000",2.5,a', "1,000", "thousands"),
        ("id,price,name", "'id,price,name'", "header row"),
        ("Sales in 2019", "'Sales in 2019'", "title"),
        ("Sales in 2019,,", "'Sales in 2019,,'", "title"),
        ("1.5,2.5,a", "'1.5,2.5,a'", "[0.0], not [0]"),
        ("1,?,a", "'1,?,a'", "na_value='?'"),
        ("1,2.5,a,", "'1,2.5,a,'", "ends with a delimiter"),
        ('1,2.5,5" nail', '5" nail', "use_quote_delim=False"),
        ("1,2.5,a2,3.5,b3,4.5,c", "a2,3.5", "CR"),
        ("1,2.5,a".encode("utf-16"), r"\xff\xfe1\x00", "UTF-16"),
        ("1,2.5,a".encode("utf-16-be"), r"\x001\x00,", "UTF-16"),
    ],
)
def test_an_ambiguous_row_is_quoted_with_its_likely_cause(row, quote, advice):
    message = failure(tf.decode_csv(["1,2.5,a", row], DEFAULTS))
    assert quote in message and advice in message
    assert "record 1" in message.lower()
