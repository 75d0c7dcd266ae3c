import errno
import itertools
import os
import shutil
import tracemalloc

import numpy as np
import pytest
from formats.exchange import GRID, TABLE
from headrace.base import errors
from headrace.formats import checkpoint, protos
from headrace.formats.checkpoint import BundleReader, BundleWriter, write_bundle
from headrace.formats.table import read_table, write_table

INDEX, DATA = "model.index", "model.data-00000-of-00001"


def read_all(prefix):
    reader = BundleReader(prefix)
    return {name: reader.read(name).tolist() for name in reader.names()}


def test_reads_every_type_that_tensorflow_wrote(from_tensorflow, tensors):
    reader = BundleReader(from_tensorflow / "types")
    assert reader.names() == sorted(tensors)
    for name, expected in tensors.items():
        np.testing.assert_array_equal(reader.read(name), expected, strict=True)
        assert (reader.shape(name), reader.dtype(name).numpy) == (expected.shape, expected.dtype)


def test_writes_the_data_and_entries_that_tensorflow_does(from_tensorflow, tensors, tmp_path):
    write_bundle(tmp_path / "types", tensors)
    data = "types.data-00000-of-00001"
    assert (tmp_path / data).read_bytes() == (from_tensorflow / data).read_bytes()
    ours, theirs = (str(folder / "types.index") for folder in (tmp_path, from_tensorflow))
    assert list(read_table(ours)) == list(read_table(theirs))


def test_reads_tensorflows_shards_and_partitions(from_tensorflow):
    assert read_all(from_tensorflow / "sharded-2") == {
        "grid": GRID.tolist(),
        "table": TABLE.tolist(),
    }
    assert read_all(from_tensorflow / "dashed") == {"grid": GRID.tolist()}


def test_parts_get_tensorflows_keys(from_tensorflow, tmp_path):
    with BundleWriter(tmp_path / "model") as writer:
        for start in (0, 100):
            writer.add_slice("table", TABLE[start : start + 100], TABLE.shape, [start, 0])
        for start in (0, 2, 4):
            writer.add_slice("grid", GRID[:, start : start + 2], GRID.shape, [0, start])
    theirs = dict(read_table(str(from_tensorflow / "sharded-2.index")))
    assert dict(read_table(str(tmp_path / INDEX))).keys() == theirs.keys()


@pytest.mark.parametrize("seed", range(10))
def test_any_part_is_read_from_any_partitioning(tmp_path, seed):
    random = np.random.default_rng(seed)
    whole = random.integers(100, size=(6, 7, 5))
    if seed % 2:
        whole = whole.astype("S").astype(object)
    axis = seed % 3
    cuts = [0, *sorted(random.choice(range(1, 5), 2, replace=False)), whole.shape[axis]]
    with BundleWriter(tmp_path / "model") as writer:
        for start, end in itertools.pairwise(cuts):
            part = np.take(whole, range(start, end), axis)
            writer.add_slice("x", part, whole.shape, np.eye(3, dtype=int)[axis] * start)
    low, size = random.integers(3, size=3), random.integers(1, 4, size=3)
    reader = BundleReader(tmp_path / "model")
    expected = whole[tuple(map(slice, low, low + size))]
    np.testing.assert_array_equal(reader.read_slice("x", low, size), expected, strict=True)
    np.testing.assert_array_equal(reader.read("x"), whole, strict=True)


def test_a_gap_between_parts_is_an_error(tmp_path):
    with BundleWriter(tmp_path / "model") as writer:
        writer.add_slice("x", [1, 2], [4], [0])
    with pytest.raises(errors.InvalidArgumentError, match="hold 2 of the 4"):
        BundleReader(tmp_path / "model").read("x")


def test_a_table_of_many_blocks(tmp_path):
    entries = {b"key/%d" % number: b"v" * (number % 500) for number in range(5000)}
    with open(tmp_path / "table", "wb") as stream:
        write_table(stream, entries)
    assert list(read_table(str(tmp_path / "table"))) == sorted(entries.items())


@pytest.mark.parametrize("transposed", [False, True])
def test_large_tensors_are_not_copied(tmp_path, transposed):
    array = np.arange(4_000_000, dtype=np.float32).reshape(2000, 2000)
    array = array.T if transposed else array
    write_bundle(tmp_path / "model", {"warm": 1})
    tracemalloc.start()
    try:
        write_bundle(tmp_path / "model", {"x": array})
        assert tracemalloc.get_traced_memory()[1] < array.nbytes / 4
        result = BundleReader(tmp_path / "model").read("x")
        assert tracemalloc.get_traced_memory()[1] < array.nbytes * 1.25
    finally:
        tracemalloc.stop()
    np.testing.assert_array_equal(result, array)


@pytest.mark.parametrize("name", [INDEX, DATA])
def test_damage_at_any_byte_is_named_or_harmless(tmp_path, name):
    write_bundle(tmp_path / "model", {"numbers": np.arange(3), "words": [b"ab", b"c"]})
    expected = read_all(tmp_path / "model")
    sound = (tmp_path / name).read_bytes()
    for position in range(len(sound)):
        (tmp_path / name).write_bytes(sound[:position])
        with pytest.raises(errors.DataLossError, match=name):
            read_all(tmp_path / "model")
        flipped = bytearray(sound)
        flipped[position] ^= 0x41
        (tmp_path / name).write_bytes(flipped)
        try:
            assert read_all(tmp_path / "model") == expected
            assert name == INDEX  # only it has bytes that are never read
        except errors.DataLossError as error:
            assert name in str(error)


class Died(BaseException):
    pass


@pytest.mark.parametrize("dies", [False, True])
def test_a_save_stopped_at_any_step_leaves_a_whole_checkpoint(tmp_path, monkeypatch, dies):
    outcomes = []
    for failing_step in range(7):
        prefix = tmp_path / str(failing_step) / "model"
        write_bundle(prefix, {"x": [1, 1]})
        steps = itertools.count()

        def failing(function, steps=steps, failing_step=failing_step):
            def call(*args):
                step = next(steps)
                if dies and step >= failing_step:  # a dead process cleans nothing up either
                    raise Died
                if step == failing_step:
                    raise OSError(errno.ENOSPC, "No space left on device")
                return function(*args)

            return call

        with monkeypatch.context() as patch:
            for name in ("fsync", "replace", "remove"):
                patch.setattr(os, name, failing(getattr(os, name)))
            try:
                write_bundle(prefix, {"x": [2, 2, 2]})
                outcomes.append("saved")
            except (Died, errors.ResourceExhaustedError):
                outcomes.append(read_all(prefix)["x"][0])
        assert dies or sorted(os.listdir(prefix.parent)) == [DATA, INDEX]
        write_bundle(prefix, {"x": [3]})
        assert read_all(prefix) == {"x": [3]}
        assert dies or sorted(os.listdir(prefix.parent)) == [DATA, INDEX]
    assert outcomes == [1, 1, 1, 2, 2, 2, "saved"]


def test_an_error_in_the_block_publishes_nothing(tmp_path):
    with (
        pytest.raises(errors.InvalidArgumentError, match="duplicate key: x"),
        BundleWriter(tmp_path / "model") as writer,
    ):
        writer.add("x", 1)
        writer.add("x", 2)
    assert os.listdir(tmp_path) == []


def test_what_is_missing_is_explained(tmp_path):
    write_bundle(tmp_path / "model", {"dense/kernel": 1.0})
    with pytest.raises(errors.NotFoundError, match=r"Key dense/kernal not found.*dense/kernel"):
        BundleReader(tmp_path / "model").read("dense/kernal")
    with pytest.raises(errors.NotFoundError, match="Pass the prefix"):
        BundleReader(tmp_path / DATA)
    with pytest.raises(errors.NotFoundError, match="latest_checkpoint"):
        BundleReader(tmp_path)
    (tmp_path / DATA).unlink()
    with pytest.raises(errors.NotFoundError, match=DATA):
        read_all(tmp_path / "model")


def test_a_checkpoint_at_a_url(tmp_path):
    folder = f"memory://{tmp_path.name}"
    write_bundle(f"{folder}/model", {"x": [1.5], "s": b"a"})
    checkpoint.write_state(folder, state_of(f"{folder}/model"))
    assert read_all(checkpoint.read_state(folder).model_checkpoint_path) == {"x": [1.5], "s": b"a"}


def state_of(*paths):
    paths = list(map(str, paths))
    return protos.CheckpointState(model_checkpoint_path=paths[-1], all_model_checkpoint_paths=paths)


def test_the_state_file_is_tensorflows(from_tensorflow, tmp_path, monkeypatch):
    expected = state_of(from_tensorflow / "sharded-1", from_tensorflow / "sharded-2")
    assert checkpoint.read_state(from_tensorflow) == expected
    monkeypatch.chdir(tmp_path)
    os.mkdir("out")
    assert checkpoint.read_state("out") is None
    checkpoint.write_state("out", state_of("out/sharded-1", "out/sharded-2"))
    assert (tmp_path / "out/checkpoint").read_text() == (from_tensorflow / "checkpoint").read_text()


@pytest.mark.parametrize("relative_paths", [False, True])
def test_a_moved_folder_still_works(tmp_path, relative_paths):
    old, new = tmp_path / "run [é]", tmp_path / "moved *"
    write_bundle(old / "model", {"x": 1})
    checkpoint.write_state(old, state_of(old / "model"), relative_paths=relative_paths)
    assert (str(tmp_path) in (old / "checkpoint").read_text()) != relative_paths
    shutil.move(old, new)
    assert checkpoint.read_state(new) == state_of(new / "model")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_state_file_saved_from_an_editor(tmp_path, encoding):
    (tmp_path / "checkpoint").write_bytes('model_checkpoint_path: "é-1"\r\n'.encode(encoding))
    assert checkpoint.read_state(tmp_path).model_checkpoint_path == str(tmp_path / "é-1")


@pytest.mark.parametrize("text", ["", "model.ckpt-1", 'model_checkpoint_path: "cut'])
def test_a_damaged_state_file_is_named(tmp_path, text):
    (tmp_path / "checkpoint").write_text(text)
    with pytest.raises(errors.DataLossError, match=f"{tmp_path}/checkpoint"):
        checkpoint.read_state(tmp_path)
