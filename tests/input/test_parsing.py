import pytest

from headrace import tf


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
