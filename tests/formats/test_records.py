import gzip
import os
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest
from formats.exchange import RECORDS
from headrace.base import errors
from headrace.formats import protos
from headrace.formats.crc import masked_crc
from headrace.formats.events import EventFileWriter, read_events
from headrace.formats.records import frame, read_records


def test_records_are_tensorflows(from_tensorflow):
    path = from_tensorflow / "records.tfrecord"
    assert list(read_records(path)) == RECORDS
    assert b"".join(map(frame, RECORDS)) == path.read_bytes()


def test_damage_is_reported_after_the_sound_records(tmp_path):
    first, second = frame(b"sound"), frame(b"damaged")
    cut = [second[:end] for end in range(1, len(second))]
    flipped = [
        second[:at] + bytes([second[at] ^ 1]) + second[at + 1 :] for at in range(len(second))
    ]
    for damaged in cut + flipped:
        (tmp_path / "data").write_bytes(first + damaged)
        records = read_records(tmp_path / "data")
        assert next(records) == b"sound"
        with pytest.raises(
            errors.DataLossError, match=f"record at {len(first)} in {tmp_path}/data"
        ):
            next(records)


def test_a_huge_length_allocates_nothing(tmp_path):
    length = struct.pack("<Q", 2**30)
    (tmp_path / "data").write_bytes(length + struct.pack("<I", masked_crc(length)) + b"abc")
    with pytest.raises(errors.DataLossError, match="ends after 3 of"):
        list(read_records(tmp_path / "data"))


@pytest.mark.parametrize(("module", "kind"), [(gzip, "GZIP"), (zlib, "ZLIB")])
def test_compressed_records_read_as_plain_say_so(tmp_path, module, kind):
    (tmp_path / "data").write_bytes(module.compress(frame(b"record")))
    with pytest.raises(errors.DataLossError, match=kind):
        list(read_records(tmp_path / "data"))


def test_reads_tensorflows_events(from_tensorflow):
    first, second = read_events(from_tensorflow / "events")
    assert first.file_version == "brain.Event:2"
    assert (second.step, second.summary.value[0].simple_value) == (7, 0.25)


def test_events_from_many_threads_are_readable_before_closing(tmp_path):
    with EventFileWriter(tmp_path / "logs", ".train") as writer:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(writer.write, [protos.Event(step=step) for step in range(100)]))
        first, *rest = read_events(writer.path)
    assert first.file_version == "brain.Event:2"
    assert sorted(event.step for event in rest) == list(range(100))
    assert os.path.basename(writer.path).startswith("events.out.tfevents.")
    assert writer.path.endswith(".train")
    with pytest.raises(errors.FailedPreconditionError, match="closed"):
        writer.write(protos.Event())


def test_writers_made_at_once_keep_their_own_files(tmp_path):
    with EventFileWriter(tmp_path) as first, EventFileWriter(tmp_path) as second:
        assert first.path < second.path


def test_records_that_are_not_events(tmp_path):
    (tmp_path / "data").write_bytes(frame(b"\xff\xff"))
    with pytest.raises(errors.DataLossError, match="not an Event"):
        list(read_events(tmp_path / "data"))
