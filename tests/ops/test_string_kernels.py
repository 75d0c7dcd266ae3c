"""The generated code of the string ops and the tables, against Python's own functions."""

import base64
import itertools
import re
import struct
import sys

import farmhash
import guarded
import numpy as np
import pytest
import siphashc

from headrace import tf
from headrace.native import texts
from headrace.ops.io.decoding import decode_raw_v2
from headrace.ops.strings import patterns


@pytest.fixture(autouse=True)
def guard_pages():
    with guarded.guarding(), tf.Graph().as_default():
        yield


def run(build, *arrays):
    inputs = [tf.placeholder(tf.string if x.dtype == object else x.dtype, x.shape) for x in arrays]
    with tf.Session() as session:
        return session.run(build(*inputs), dict(zip(inputs, arrays, strict=True)))


def random_strings(seed, pieces, count=200, longest=12):
    rng = np.random.default_rng(seed)
    choices = (rng.integers(len(pieces), size=rng.integers(longest)) for _ in range(count))
    return guarded.fenced_strings(b"".join(pieces[i] for i in chosen) for chosen in choices)


def rows_of(sparse):
    rows = [[] for _ in range(sparse.dense_shape[0])]
    for (row, place), value in zip(sparse.indices, sparse.values.tolist(), strict=True):
        assert place == len(rows[row])
        rows[row].append(value)
    assert sparse.dense_shape[1] == max(map(len, rows), default=0)
    return rows


def murmur(data):
    factor, mask = 0xC6A4A7935BD1E995, 2**64 - 1
    state = 0xDECAFCAFFE ^ len(data) * factor & mask
    for start in range(0, len(data), 8):
        word = int.from_bytes(data[start : start + 8], "little")
        if start + 8 <= len(data):
            word = word * factor & mask
            word = (word ^ word >> 47) * factor & mask
        state = (state ^ word) * factor & mask
    state = (state ^ state >> 47) * factor & mask
    return state ^ state >> 47


def test_hashes_of_every_length():
    rng, buckets, key = np.random.default_rng(0), 2**63 - 25, [2**63 - 1, 7]
    strings = guarded.fenced_strings(rng.bytes(size) for size in [*range(200), 256, 257, 5000])
    secret = struct.pack("<QQ", *key)
    for build, reference in [
        (tf.string_to_hash_bucket_fast, farmhash.Fingerprint64),
        (tf.string_to_hash_bucket, murmur),
        (
            lambda x, n: tf.string_to_hash_bucket_strong(x, n, key),
            lambda text: siphashc.siphash(secret, text),
        ),
    ]:
        found = run(lambda x, build=build: build(x, buckets), strings)
        assert found.tolist() == [reference(text) % buckets for text in strings]
    for shape in [(0, 3), (2, 0), (5, 33)]:
        rows = rng.integers(99, size=shape).astype(np.int16)
        expected = [farmhash.Fingerprint64(row.tobytes()) for row in rows]
        assert run(tf.fingerprint, rows).view("<u8").ravel().tolist() == expected


def at_white_space(text, limit):
    tokens = text.split(None, limit)
    return [*tokens, b""] if len(tokens) == limit and text[-1:].isspace() else tokens


@pytest.mark.parametrize("count", [0, 200])
@pytest.mark.parametrize(
    ("build", "reference"),
    [
        (lambda x: tf.string_split(x, ""), lambda s: [bytes([byte]) for byte in s]),
        (lambda x: tf.string_split(x, " :"), lambda s: re.findall(b"[^ :]+", s)),
        (lambda x: tf.string_split(x, " :", False), lambda s: re.split(b"[ :]", s) if s else []),
        (tf.strings.split, bytes.split),
        (lambda x: tf.strings.split(x, maxsplit=2), lambda s: at_white_space(s, 2)),
        (lambda x: tf.strings.split(x, "::"), lambda s: s.split(b"::")),
        (lambda x: tf.strings.split(x, ":", 2), lambda s: s.split(b":", 2)),
    ],
)
def test_splitting(build, reference, count):
    strings = random_strings(1, [b" ", b":", b"::", b"\t", b"a", b"\0\xff"], count)
    assert rows_of(run(build, strings)) == list(map(reference, strings))


def characters(text):
    return re.findall(rb"[\x00-\xff][\x80-\xbf]*", text)


@pytest.mark.parametrize(
    ("build", "reference"),
    [
        (tf.strings.length, len),
        (lambda x: tf.strings.length(x, unit="UTF8_CHAR"), lambda s: sum(b >> 6 != 2 for b in s)),
        (tf.strings.strip, bytes.strip),
        (tf.strings.lower, bytes.lower),
        (tf.strings.upper, bytes.upper),
        (lambda x: tf.strings.join([x, "-", x], "ab"), lambda s: b"ab".join([s, b"-", s])),
        (lambda x: tf.encode_base64(x, pad=True), base64.urlsafe_b64encode),
        (tf.encode_base64, lambda s: base64.urlsafe_b64encode(s).rstrip(b"=")),
        (lambda x: tf.decode_base64(tf.encode_base64(x)), bytes),
        (lambda x: tf.decode_base64(tf.encode_base64(x, pad=True)), bytes),
        (
            lambda x: decode_raw_v2(x, tf.uint8, fixed_length=7),
            lambda s: list(s[:7].ljust(7, b"\0")),
        ),
        *[
            (
                lambda x, to=to, how=how: tf.strings.unicode_transcode(x, "UTF-8", to, how),
                lambda s, to=to, how=how: s.decode(errors=how).encode(to),
            )
            for to in ("UTF-8", "UTF-16-BE", "UTF-32-BE")
            for how in ("replace", "ignore")
        ],
    ],
)
def test_each_string(build, reference):
    pieces = [b" ", b"\v", b"aZ", b"\0", b"\x80", b"\xff", *(c.encode() for c in "é中😀")]
    strings = random_strings(2, pieces)
    assert run(build, strings).tolist() == list(map(reference, strings))
    assert not run(build, strings[:0]).size


def random_pattern(rng, depth=2):
    classes = ["a", "b", " ", ".", "[^a]", r"\w", r"\s", "é", r"\pL", "[[:upper:]中]", r"[]\x61]"]
    repeats = ["", "", "", "", "*", "+", "?", "*?", "+?", "{2}", "{0,2}", "{1,3}?", "{2,}"]

    def item():
        if rng.random() < 0.1:
            return rng.choice(["^", "$", r"\b"])
        if depth and rng.random() < 0.3:
            return (
                f"({rng.choice(['', '?:'])}{random_pattern(rng, depth - 1)}){rng.choice(repeats)}"
            )
        return rng.choice(classes) + rng.choice(repeats)

    return "|".join(
        "".join(item() for _ in range(rng.integers(1, 4))) for _ in range(rng.integers(1, 3))
    )


def test_programs_match_as_re2_does(monkeypatch):
    rng, programs = np.random.default_rng(10), 0
    pieces = [c.encode() for c in "aaaabbb  A\n]éÉ中"] * 4 + [b"\xe4", b"\xe0\x80\x80"]
    strings = random_strings(10, pieces, 30, 9)
    inputs = pattern, rewrite = tf.placeholder(tf.string), tf.placeholder(tf.string)
    results = [tf.regex_replace(strings, pattern, rewrite, is_all) for is_all in (True, False)]
    results.append(tf.strings.regex_full_match(strings, pattern))
    with tf.Session() as session:
        for _ in range(100):
            text = (rng.choice(["", "", "(?i)", "(?s)"]) + random_pattern(rng)).encode()
            groups = min(patterns._compiled(text).groups, 9)
            feeds = dict(zip(inputs, [text, rf"<\0\\\{rng.integers(groups + 1)}>"], strict=True))
            programs += bool(patterns._program(text, True))
            found = session.run(results, feeds)
            with monkeypatch.context() as patch:
                patch.setattr(patterns, "_program", lambda *_: None)
                np.testing.assert_equal(found, session.run(results, feeds), str(text))
    assert programs > 60


def test_no_pattern_takes_exponential_time():
    assert not run(lambda: tf.strings.regex_full_match("a" * 5000, "(a+|aa)+b"))


@pytest.mark.parametrize("unit", ["BYTE", "UTF8_CHAR"])
def test_substrings(unit):
    strings, rng = random_strings(3, [b"a", b"\x80", "é中".encode()]), np.random.default_rng(3)
    rows = [[bytes([b]) for b in s] if unit == "BYTE" else characters(s) for s in strings]
    starts = np.array([rng.integers(-len(row), len(row) + 1) for row in rows])
    lengths = rng.choice([-1, 0, 1, 3, 2**63 - 1], len(rows))
    expected = [
        b"".join(row[start:][: None if length < 0 else length])
        for row, start, length in zip(rows, starts, lengths.tolist(), strict=True)
    ]

    def build(*inputs):
        return tf.strings.substr(*inputs, unit=unit)

    assert run(build, strings, starts, lengths).tolist() == expected
    for start in (len(rows[9]) + 1, -len(rows[9]) - 1, -(2**63)):
        starts[9] = start
        with pytest.raises(tf.errors.InvalidArgumentError, match=r"out of range .* index 9"):
            run(build, strings, starts, lengths)


@pytest.mark.parametrize("shape", [(0,), (9,), (9, 0), (9, 2, 3)])
def test_segments_are_joined_in_order(shape):
    words = random_strings(4, [b"a", b"bc"], np.prod(shape)).reshape(shape)
    ids = np.random.default_rng(4).integers(4, size=shape[0])
    found = run(lambda x, i: tf.strings.unsorted_segment_join(x, i, 5, ", "), words, ids)
    assert found.shape == (5, *shape[1:])
    for segment, *place in np.ndindex(found.shape):
        assert found[segment, *place] == b", ".join(words[ids == segment, *place])


def test_crosses_take_every_choice_in_order():
    rng = np.random.default_rng(5)
    rows = [rng.integers(6, size=count) for count in (12, 7, 20)]
    values = [rng.integers(-99, 99, len(column)) for column in rows]
    inputs = [
        tf.SparseTensor(np.stack([r, r], 1), v, [7, 7]) for r, v in zip(rows, values, strict=True)
    ]
    expected = [
        [
            b"%d_X_%d_X_%d" % choice
            for choice in itertools.product(*(v[r == n] for r, v in zip(rows, values, strict=True)))
        ]
        for n in range(7)
    ]
    assert rows_of(run(lambda: tf.sparse.cross(inputs))) == expected


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_reals_are_read_as_python_rounds_them(dtype):
    rng = np.random.default_rng(6)
    numbers = rng.normal(size=300) * 10.0 ** rng.integers(-36, 36, 300)
    singles = np.abs(numbers).astype(np.float32)
    ties = (singles.astype(float) + np.nextafter(singles, np.inf)) / 2
    forms = [b"%r", b"%.18e", b"%.5f", b" %g\n", b"%.25f"]
    words = [form % x for x in [*numbers.tolist(), *ties.tolist()] for form in forms]
    words += [b"-0", b"inf", b"-Infinity", b"nan", b".5", b"5.", b"1e99999999999", b"0e999"]
    with np.errstate(over="ignore"):
        expected = np.array(list(map(float, words)), dtype)
    found = run(lambda x: tf.string_to_number(x, dtype), texts.boxed(*words))
    assert found.tobytes() == expected.tobytes()


@pytest.mark.parametrize("dtype", [np.float32, np.int32, np.int64])
def test_what_is_not_a_number_is_refused(dtype):
    pieces = [b"-", b"+", b".", b"e", b"0", b"17", b" ", b"\0", b"_", b"2147483647"]
    edges = [b"%d" % (sign * 2**n + d) for n in (31, 63, 64) for sign in (1, -1) for d in (-1, 0)]
    text = tf.placeholder(tf.string)
    number = tf.string_to_number(text, dtype)
    with tf.Session() as session, np.errstate(over="ignore"):
        for word in [*random_strings(7, pieces, 300, 5), *edges]:
            try:
                expected = dtype((float if dtype is np.float32 else int)(word.replace(b"_", b"?")))
            except (ValueError, OverflowError):
                with pytest.raises(tf.errors.InvalidArgumentError, match="could not correctly"):
                    session.run(number, {text: texts.boxed(word)})
            else:
                assert session.run(number, {text: texts.boxed(word)}) == expected, word


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int8, np.int64])
def test_numbers_are_written_as_printf_does(dtype):
    rng = np.random.default_rng(8)
    if is_real := np.dtype(dtype).kind == "f":
        values = rng.normal(size=200) * 10.0 ** rng.integers(-9, 18, 200)
        values = np.array([*values, *np.arange(-20, 20) / 8, 1.005, 2.675, -0.0, 1e30], dtype)
    else:
        info = np.iinfo(dtype)
        values = np.array([info.min, info.max, *range(-12, 12)], dtype)
    for precision in (-1, 0, 2, 22, 23) if is_real else [-1]:
        for fill, width in [("", -1), ("", 9), ("0", 9), ("0", 64), ("", 65), ("+", 4)]:
            form = f"%{fill}{width if width > 0 else ''}{f'.{precision}' * (precision >= 0)}"
            found = tf.Session().run(tf.as_string(values, precision, width=width, fill=fill))
            form += "f" if is_real else "d"
            assert found.tolist() == [(form % value).encode() for value in values.tolist()]


@pytest.mark.parametrize("kind", [tf.string, tf.int64])
def test_a_table_follows_a_dictionary(kind):
    rng, held = np.random.default_rng(9), {}
    table = tf.contrib.lookup.MutableHashTable(kind, tf.int64, -1)
    keys, values = tf.placeholder(kind), tf.placeholder(tf.int64)
    changes = table.insert(keys, values), table.remove(keys)
    readings = table.lookup(keys), table.size(), table.export()

    def drawn():
        numbers = (rng.integers(-90, 90, rng.choice([0, 1, 7, 150])) << 40).tolist()
        return numbers, [b"%d" % n for n in numbers] if kind is tf.string else numbers

    with tf.Session() as session:
        for step in range(120):
            (numbers, chosen), removes = drawn(), rng.integers(2)
            session.run(changes[removes], {keys: chosen, values: np.arange(len(numbers)) + step})
            for place, key in enumerate(chosen):
                held.pop(key, None) if removes else held.update({key: place + step})
            found, size, exported = session.run(readings, {keys: (wanted := drawn()[1])})
            assert found.tolist() == [held.get(key, -1) for key in wanted]
            assert size == len(held) and dict(zip(*exported, strict=True)) == held


def test_kernels_keep_no_string_and_refuse_other_objects():
    word = bytes(range(50))
    strings, before = texts.boxed(word, word), sys.getrefcount(word)
    joined = texts.join_rows(strings, b"")[()]
    assert joined == 2 * word and sys.getrefcount(joined) == 2 and sys.getrefcount(word) == before
    with pytest.raises(TypeError, match="expected bytes"):
        texts.join_rows(texts.boxed(word, None), b"")


def test_a_split_whose_first_strings_mislead():
    strings = [b"a b c" if index % 4 else b"" for index in range(200)]
    assert run(lambda: tf.string_split(strings).values).tolist() == [b"a", b"b", b"c"] * 150
