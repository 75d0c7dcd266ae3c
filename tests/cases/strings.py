"""Strings, and the hashes and crosses that must land in TensorFlow's buckets."""

import numpy as np
from oracle import case, complexes, floats, ints


def on(name, function, *inputs, **options):
    options.setdefault("order", 0)
    case(name, function, *inputs, **options)


def of_bytes(*items):
    return np.array(items, object)


TEXT = ["Hello  world", " a,b;;c ", "", "héllo 中文\tx"]
GRID = [["a", "b", "c"], ["dd", "ee", "ff"]]
# Every length at which one of the hashes changes its method.
LENGTHS = [*range(35), 63, 64, 65, 96, 97, 128, 129, 256, 257, 1000]
NOISE = of_bytes(*(ints(n, high=256, dtype="uint8").tobytes() for n in LENGTHS), b"a\0\0")

on("hash/legacy", lambda tf, x: tf.string_to_hash_bucket(x, 2**62 + 1), NOISE)
on("hash/fast", lambda tf, x: tf.string_to_hash_bucket_fast(x, 2**62 + 1), NOISE)
on("hash/strong", lambda tf, x: tf.strings.to_hash_bucket_strong(x, 10**15, [98765, -132]), NOISE)
on(
    "hash/scalar",
    lambda tf, x: [tf.string_to_hash_bucket(x, 9), tf.strings.to_hash_bucket_fast(x, 9)],
    "a",
)
on("hash/no_buckets", lambda tf, x: tf.string_to_hash_bucket_fast(x, 0), TEXT, raises=True)
on("fingerprint", lambda tf, *xs: [tf.fingerprint(x) for x in xs], TEXT, GRID, floats(2, 3))


def features(tf, words, ids, dense):
    first = tf.SparseTensor([[0, 0], [0, 1], [2, 0], [2, 1]], words, [3, 2])
    return [dense, first, tf.SparseTensor([[0, 0], [1, 0], [2, 0], [2, 1]], ids, [3, 2])]


CROSSED = TEXT, [3, -4, 0, 77], [["x", "y"], ["z", "w"], ["u", "v"]]
on("cross", lambda tf, *xs: tf.sparse.cross(features(tf, *xs)), *CROSSED)
on(
    "cross/hashed",
    lambda tf, *xs: [tf.sparse.cross_hashed(features(tf, *xs), *o) for o in [(), (1000, 7)]],
    *CROSSED,
)
on("cross/dense", lambda tf, x, y: tf.sparse.cross_hashed([x, y], 50), GRID, ints(2, 1))
on("cross/misfit", lambda tf, x, y: tf.sparse.cross([x, y]), GRID, ints(3, 1), raises="batch size")

for label, options in {
    "space": {},
    "any_of": {"sep": ",; "},
    "keep_empty": {"sep": ";", "skip_empty": False},
    "keep_empty_any_of": {"delimiter": " ;", "skip_empty": False},
    "bytes": {"sep": ""},
}.items():
    on(f"string_split/{label}", lambda tf, x, o=options: tf.string_split(x, **o), TEXT)
on("string_split/scalar", lambda tf, x: tf.string_split(x), "a b", raises="must be rank 1")
for label, options in {"blank": (), "word": (";;",), "once": (None, 1), "twice": (" ", 2)}.items():
    on(f"split/{label}", lambda tf, x, o=options: tf.strings.split(x, *o), TEXT, names=False)
on("split/matrix", lambda tf: tf.strings.split([["a b", ""], ["c", "d e f"]]), names=False)

on("join", lambda tf, x, y: [tf.string_join([x, y, x], "-"), x + y], GRID, "é")
on("join/misfit", lambda tf, x, y: tf.string_join([x, y]), GRID, ["a"], raises=True)
on(
    "reduce_join",
    lambda tf, x: [tf.reduce_join(x, axis, separator="+") for axis in (None, 0, -1, [0, 1], [])],
    GRID,
)
on("reduce_join/keep", lambda tf, x: tf.strings.reduce_join(x, 1, keepdims=True), GRID)
on("segment_join", lambda tf, x: tf.strings.unsorted_segment_join(x, [2, 2], 3, ":"), GRID)
on(
    "format",
    lambda tf, x, y: tf.strings.format("{} and {}", (x, y), summarize=2),
    ints(9),
    TEXT[:2],
)
for label, options in {
    "plain": (2,),
    "padded": ([1, 3], "|", ("<", ">")),
    "short": (6, " ", "_", 1, True),
}.items():
    on(f"ngrams/{label}", lambda tf, o=options: tf.strings.ngrams(GRID, *o), names=False)

on("length", lambda tf, x: [tf.strings.length(x, unit=u) for u in ("BYTE", "UTF8_CHAR")], TEXT)
on("strip", lambda tf, x: tf.string_strip(x), TEXT)
on(
    "case",
    lambda tf, x: [tf.strings.lower(x), tf.strings.upper(x), tf.strings.upper(x, "utf-8")],
    TEXT,
)
on("substr", lambda tf, x: [tf.substr(x, 1, 3), tf.substr(x, -1, 5), tf.substr(x, 0, -1)], GRID)
on("substr/each", lambda tf, x, at: tf.substr(x, at, at + 1), GRID, [0, 1, 0])
on("substr/characters", lambda tf, x: tf.substr(x, -4, 3, unit="UTF8_CHAR"), TEXT[3])
on("substr/outside", lambda tf, x: tf.substr(x, 2, 1), GRID, raises="out of range")
on(
    "regex/match",
    lambda tf, x, p: [tf.strings.regex_full_match(x, q) for q in (p, r"\PN*d")],
    TEXT,
    "h.llo.*",
)
on(
    "regex/replace",
    lambda tf, x, pattern: [
        tf.regex_replace(x, r"(\w)(l+)?", r"\2\\\1\0"),
        tf.regex_replace(x, "l*", "-"),
        tf.regex_replace(x, "[[:punct:]]|^", "_"),
        tf.regex_replace(x, pattern, "", replace_global=False),
    ],
    TEXT,
    r"\s+",
)
on("regex/invalid", lambda tf, x: tf.regex_replace(x, "a(?=b)", ""), TEXT, raises="Invalid pattern")

on(
    "as_string",
    lambda tf, x, n, z: [
        *[tf.as_string(value) for value in (x, n, z, n > 3)],
        tf.as_string(x, 2, width=9, fill="0"),
        tf.as_string(x, scientific=True),
        tf.as_string(x, 3, shortest=True),
        tf.as_string(n, width=4),
    ],
    [1.5, -0.00012, 3e9, np.inf],
    ints(3, low=-9),
    complexes(2),
)
on("as_string/precision", lambda tf, n: tf.as_string(n, 2), ints(2), raises="precision not supp")
on(
    "to_number",
    lambda tf, x: tf.string_to_number(x),
    ["1.5", " -2e3 ", "inf", "1e50", "0x1F", "7\r"],
)
on("to_number/integers", lambda tf, x: tf.strings.to_number(x, tf.int64), [" 12", "-9000000000"])
for text in "1.5", "", "1_0", "3000000000":
    on(
        f"to_number/bad_{text}",
        lambda tf, x: tf.string_to_number(x, tf.int32),
        [text],
        raises="could not correctly",
    )
on(
    "base64",
    lambda tf, x: [tf.encode_base64(x), tf.decode_base64(tf.encode_base64(x, pad=True))],
    NOISE[:9],
)
on("base64/standard", lambda tf, x: tf.decode_base64(x), ["ab+/"], raises="Invalid character")

BROKEN = b"a\xff\xe4\xb8\xad\x01\xe4\xb8"
on(
    "unicode/transcode",
    lambda tf, x: [
        tf.strings.unicode_transcode(x, "UTF-8", "UTF-16-BE"),
        tf.strings.unicode_transcode(x, "UTF-8", "UTF-8", "replace", ord("?"), True),
        tf.strings.unicode_transcode(x, "UTF-8", "UTF-32-BE", "ignore"),
        tf.strings.unicode_transcode(x, "latin1", "UTF-8"),
    ],
    of_bytes(BROKEN, b""),
)
on(
    "unicode/strict",
    lambda tf, x: tf.strings.unicode_transcode(x, "UTF-8", "UTF-8", "strict"),
    of_bytes(BROKEN),
    raises="Invalid formatting",
)
on(
    "unicode/characters",
    lambda tf: [
        tf.strings.unicode_decode(BROKEN, "UTF-8"),
        tf.strings.unicode_split(tf.placeholder_with_default(TEXT[3], []), "UTF-8"),
        tf.strings.bytes_split("hé"),
        tf.strings.unicode_encode([[72, 0x4E2D], [0x110000, 33]], "UTF-8"),
    ],
    names=False,
)
