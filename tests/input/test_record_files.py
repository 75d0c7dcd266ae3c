import gzip
import tracemalloc
import zlib

import numpy as np
import pytest

from headrace import tf
from headrace.formats import compression, fixed_length, lines
from headrace.formats.records import frame

RECORDS = [np.random.default_rng(size).bytes(size) for size in (0, 5, 300, 70, 1)]
PLAIN = b"".join(map(frame, RECORDS))
CODECS = {"GZIP": gzip, "ZLIB": zlib}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data"


@pytest.fixture(params=[7, 1 << 18])
def any_block_size(request, monkeypatch):
    monkeypatch.setattr(compression, "BLOCK_BYTES", request.param)


def read_until_damage(path, kind):
    sound = []
    with pytest.raises(tf.errors.DataLossError, match=f"record at \\d+ in {path}") as caught:
        sound.extend(tf.io.tf_record_iterator(path, kind))
    return sound, caught.value.message


@pytest.mark.parametrize("kind", ["", "GZIP", "ZLIB"])
def test_round_trip(path, kind, any_block_size):
    with tf.io.TFRecordWriter(path, kind) as writer:
        for record in RECORDS:
            writer.write(record)
    assert (CODECS[kind].decompress(path.read_bytes()) if kind else path.read_bytes()) == PLAIN
    assert list(tf.io.tf_record_iterator(path, kind)) == RECORDS
    with pytest.raises(tf.errors.FailedPreconditionError, match="closed"):
        writer.write(b"late")


def test_a_url_is_a_path_too():
    with tf.io.TFRecordWriter("memory://records/a") as writer:
        writer.write("text")
    assert list(tf.io.tf_record_iterator("memory://records/a")) == [b"text"]


def test_a_writer_that_is_flushed_or_dropped_loses_nothing(path):
    writer = tf.io.TFRecordWriter(path, tf.io.TFRecordCompressionType.GZIP)
    writer.write(b"one")
    writer.flush()
    assert list(tf.io.tf_record_iterator(path, "GZIP")) == [b"one"]
    writer.write(b"two")
    del writer
    assert gzip.decompress(path.read_bytes()) == frame(b"one") + frame(b"two")


def test_every_gzip_member_is_read(path, any_block_size):
    members = [PLAIN[:30], b"", PLAIN[30:], PLAIN]
    path.write_bytes(b"".join(map(gzip.compress, members)) + bytes(20))
    assert list(tf.io.tf_record_iterator(path, "GZIP")) == RECORDS * 2


@pytest.mark.parametrize("kind", CODECS)
def test_no_cut_in_a_compressed_file_is_a_quiet_end(path, kind):
    whole = CODECS[kind].compress(PLAIN)
    for end in range(1, len(whole)):
        path.write_bytes(whole[:end])
        sound, message = read_until_damage(path, kind)
        assert sound == RECORDS[: len(sound)] and message.startswith("truncated")
    assert sound == RECORDS


def test_records_come_before_a_bad_trailer(path):
    path.write_bytes(gzip.compress(PLAIN)[:-8] + bytes(8))
    sound, message = read_until_damage(path, "GZIP")
    assert sound == RECORDS and f"at {len(PLAIN)} " in message


@pytest.mark.parametrize(
    ("content", "kind", "advice"),
    [
        (PLAIN, "GZIP", "no compression type"),
        (gzip.compress(PLAIN), "ZLIB", "compression type GZIP"),
        (zlib.compress(PLAIN), "GZIP", "compression type ZLIB"),
        (zlib.compress(b""), "", "compression type ZLIB"),
        (b"age,height\n31,170\n", "", "this is text"),
    ],
    ids=range(5),
)
def test_the_wrong_kind_of_file_is_named(path, content, kind, advice):
    path.write_bytes(content)
    assert advice in read_until_damage(path, kind)[1]


def test_memory_is_bounded_however_well_a_file_compresses(path):
    path.write_bytes(gzip.compress(frame(bytes(10_000)) * 4000, 1))
    tracemalloc.start()
    count = sum(1 for _ in tf.io.tf_record_iterator(path, "GZIP"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 4000 and peak < 4_000_000


def test_lines_span_blocks(path, any_block_size):
    path.write_bytes(b"a long first line\r\n\nb\nno end")
    found = [line for batch in lines.read_batches(path) for line in batch]
    assert found == [b"a long first line", b"", b"b", b"no end"]


def test_a_cut_fixed_length_record_is_reported(path, any_block_size):
    path.write_bytes(b"a long header" + b"123456789" + b"ab" + b"end")
    sound = []
    with pytest.raises(tf.errors.DataLossError, match=r"record at 22 .* after 2 of its 3 bytes"):
        for batch in fixed_length.read_batches(path, 3, 13, 3):
            sound += batch
    assert sound == [b"123", b"456", b"789"]


def test_a_file_is_read_anew_on_each_run(tmp_path, executor):
    path = str(tmp_path / "new" / "note")
    content = tf.read_file(path)
    with tf.Session() as session:
        for text in (b"old", b"new"):
            session.run(tf.write_file(path, text))
            assert session.run(content) == text
        assert session.run(tf.matching_files(f"{tmp_path}/*/n*")).tolist() == [path.encode()]
