"""Parsing records, CSV rows and raw bytes."""

import numpy as np
from oracle import case, floats, freeform

LISTS = {bytes: "bytes_list", float: "float_list", int: "int64_list"}


def feature(tf, values):
    if values is None:
        return tf.train.Feature()
    kind, values = values if isinstance(values, tuple) else (type(values[0]), values)
    return tf.train.Feature(**{LISTS[kind]: {"value": values}})


def example(tf, **features):
    held = {key: feature(tf, values) for key, values in features.items()}
    return tf.train.Example(features={"feature": held}).SerializeToString()


def sequence(tf, context, **lists):
    message = tf.train.SequenceExample.FromString(example(tf, **context))
    for key, steps in lists.items():
        message.feature_lists.feature_list[key].feature.extend(feature(tf, s) for s in steps)
    return message.SerializeToString()


def records(tf):
    return [
        example(tf, n=[1], xy=[0.5, 2.0], words=[b"a", b""], at=[3, 0], weight=[1.0, 2.0]),
        example(tf, n=[-(2**63)], xy=None, words=(bytes, []), pairs=[1, 2, 300, 4], spare=[1]),
        example(tf, n=[2**40], words=[b"\xff\x00", b"b", b"c"], pairs=[5, 6]),
    ]


def every_kind(tf):
    return {
        "n": tf.FixedLenFeature([], tf.int64),
        "xy": tf.FixedLenFeature([2, 1], tf.float32, [7.0, 8.0]),
        "absent": tf.FixedLenFeature([1], tf.string, "none"),
        "words": tf.VarLenFeature(tf.string),
        "pairs": tf.FixedLenSequenceFeature([2], tf.int64, True, -1),
        "scores": tf.SparseFeature("at", "weight", tf.float32, 5),
    }


case("batch", lambda tf: tf.parse_example(records(tf), every_kind(tf)), names=False)
case("batch/large", lambda tf: tf.parse_example(records(tf) * 9, every_kind(tf)), names=False)
case("batch/empty", lambda tf: tf.parse_example(np.array([], object), every_kind(tf)), names=False)
case(
    "one", lambda tf: [tf.parse_single_example(r, every_kind(tf)) for r in records(tf)], names=False
)


@case("one/named", names=False)
def _(tf):
    return tf.parse_single_example(records(tf)[0], every_kind(tf), example_names="first")


@case("concatenated")
def _(tf):
    joined = example(tf, a=[1], b=[2]) + example(tf, a=[3])
    return tf.parse_example([joined] * 30, dict.fromkeys("ab", tf.FixedLenFeature([], tf.int64)))


for label, words, spec in [
    ("required", "is required but", lambda tf: {"m": tf.FixedLenFeature([], tf.int64)}),
    ("type", "Data types don't match", lambda tf: {"n": tf.VarLenFeature(tf.float32)}),
    ("count", "values != expected", lambda tf: {"n": tf.FixedLenFeature([2], tf.int64)}),
    ("stride", "stride", lambda tf: {"pairs": tf.FixedLenSequenceFeature([4], tf.int64, True)}),
    ("unknown_size", True, lambda tf: {"n": tf.FixedLenFeature([None], tf.int64)}),
    ("int32", True, lambda tf: {"n": tf.FixedLenFeature([], tf.int32)}),
    ("nothing", True, lambda tf: {}),
]:
    case("bad/" + label, lambda tf, s=spec: tf.parse_example(records(tf), s(tf)), raises=words)


def sequences(tf):
    serialized = [
        sequence(tf, {"id": [1], "tags": [b"x"]}, xy=[[1.0, 2.0], [3.0, 4.0]], ids=[[1], [2, 3]]),
        sequence(tf, {}, xy=[[5.0, 6.0]], ids=[None, [4], (int, [])], words=[[b"w"]]),
    ]
    context = {"id": tf.FixedLenFeature([], tf.int64, -1), "tags": tf.VarLenFeature(tf.string)}
    lists = {
        "xy": tf.FixedLenSequenceFeature([2], tf.float32),
        "words": tf.FixedLenSequenceFeature([], tf.string, allow_missing=True),
        "ids": tf.VarLenFeature(tf.int64),
    }
    return serialized, context, lists


case("sequence/batch", lambda tf: tf.io.parse_sequence_example(*sequences(tf)), names=False)


@case("sequence/one", names=False)
def _(tf):
    serialized, context, lists = sequences(tf)
    return [tf.parse_single_sequence_example(one, context, lists) for one in serialized]


@case("sequence/required", raises="Feature list 'words' is required")
def _(tf):
    lists = {"words": tf.FixedLenSequenceFeature([], tf.string)}
    return tf.parse_single_sequence_example(sequences(tf)[0][0], None, lists)


ROWS = [['1,2.5,"a,""b"""', " 7 ,,NA"], [",1e50,c", "-3,nan, d "]]
case("csv", lambda tf, x: tf.decode_csv(x, [[9], [0.5], ["-"]], na_value="NA"), ROWS, order=0)
case("csv/plain", lambda tf, x: tf.decode_csv(x, [[0], [""], [0.0]], "\t"), ["1\ta\t2"], order=0)
case("csv/unquoted", lambda tf, x: tf.decode_csv(x, [[""], [0]], ",", False), ['"a,1'])
case("csv/selected", lambda tf, x: tf.decode_csv(x, [[0], [0]], select_cols=[0, 2]), ["1,x,3,y"])
case("csv/number_as_na", lambda tf, x: tf.decode_csv(x, [[1]], na_value="-9"), ["-9", "-99"])
for row in ["", "1", "1,2,3", "1,", "1.5,2", "1_0,2", "3000000000,2", '"1,2', '1"1,2', '"1"1,2']:
    case(
        "csv/bad/" + row,
        lambda tf, x: tf.decode_csv(x, [[0], tf.constant([], tf.int32)]),
        ["1,2", row],
        raises=True,
    )

RAW = [[b"\x00\x00\x80\x3f\x01\x02\x03\x04"], [b"abcdefgh"]]
for name in ["uint8", "int16", "float32", "float16", "int64"]:
    case("raw/" + name, lambda tf, x, t=name: tf.decode_raw(x, t), np.array(RAW, object), order=0)
case("raw/big_endian", lambda tf, x: tf.decode_raw(x, tf.int32, False), ["abcdefgh"])
case("raw/uneven", lambda tf, x: tf.decode_raw(x, tf.uint8), ["a", "bc"], raises="same size")
case("raw/partial", lambda tf, x: tf.decode_raw(x, tf.int16), ["abc"], raises="not a multiple")


@case("tensor", floats(2, 3), ["a", ""], order=0)
def _(tf, x, words):
    serialized = [tf.serialize_tensor(x), tf.serialize_tensor(words), tf.serialize_tensor(3)]
    return (
        serialized,
        tf.parse_tensor(serialized[0], x.dtype),
        tf.parse_tensor(serialized[1], "string"),
    )


case("tensor/type", lambda tf: tf.parse_tensor(tf.serialize_tensor(1), tf.int64), raises="mismatch")
case(
    "json",
    lambda tf, x: tf.decode_json_example(x),
    ['{"features": {"feature": {"a": {"bytesList": {"value": ["YQ=="]}}}}}'],
)


@freeform("compressed")
def _(tf):
    import gzip
    import zlib

    pairs = [(gzip.compress(b"abc"), "GZIP"), (zlib.compress(b"def"), "ZLIB"), (b"ghi", "")]
    with tf.Session() as session:
        return session.run([tf.decode_compressed(*pair) for pair in pairs])
