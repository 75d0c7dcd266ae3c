"""What the recorded cases cannot show, because TensorFlow does worse."""

import errno
import io
import itertools
import os
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from formats.exchange import GRID, TABLE, partitioned_variables
from headrace import tf
from headrace.base import file_systems, staging
from headrace.lib.train.saving.builder import BaseSaverBuilder
from headrace.lib.train.saving.printing import print_tensors_in_checkpoint_file
from headrace.lib.train.saving.saveables import SaveableObject, SaveSpec


@pytest.fixture
def session():
    with tf.Session(config=tf.ConfigProto(device_count={"CPU": 2})) as opened:
        yield opened


def two_variables(session):
    made = []
    for number, name in enumerate("ab"):
        with tf.device(f"/cpu:{number}"):
            made.append(tf.Variable([1, 1], name=name, use_resource=bool(number)))
    session.run(tf.global_variables_initializer())
    return made


def load(variables, value):
    for variable in variables:
        variable.load([value, value])


def test_restores_what_tensorflows_sharded_saver_wrote(session):
    table, grid = partitioned_variables(tf, parts=(3, 2))
    folder = Path(__file__).parents[1] / "formats" / "from_tensorflow"
    tf.train.Saver().restore(session, tf.train.latest_checkpoint(folder))
    np.testing.assert_array_equal(table.as_tensor().eval(), TABLE)
    np.testing.assert_array_equal(grid.as_tensor().eval(), GRID)


@pytest.mark.parametrize("reshape", [False, True])
def test_a_wrong_model_is_told_every_fault_and_left_alone(session, tmp_path, executor, reshape):
    names = ["a_fine", "dense/kernel", "net/bias", "shape", "type"]
    saved = {name: tf.Variable([1.0, 2.0]) for name in names}
    wrong = {name: tf.Variable([0.0, 0.0]) for name in ["a_fine", "dense_1/kernel", "bias"]}
    wrong |= {"shape": tf.Variable([0.0], use_resource=True), "type": tf.Variable([0, 0])}
    session.run(tf.global_variables_initializer())
    prefix = tf.train.Saver(saved).save(session, tmp_path / "m")
    with pytest.raises(tf.errors.NotFoundError) as caught:
        tf.train.Saver(wrong, reshape).restore(session, prefix)
    bias, kernel, shape, dtype = caught.value.message.splitlines()[1:-1]
    assert bias == "  Key bias not found in checkpoint. Nearest names: net/bias."
    assert kernel == "  Key dense_1/kernel not found in checkpoint. Nearest names: dense/kernel."
    assert shape.startswith("  shape: ") and "[2]" in shape
    assert dtype == "  type: expected dtype int32, but it was saved as float32."
    assert not any(value.any() for value in session.run(wrong).values())


@pytest.mark.parametrize("sharded", [False, True])
def test_a_corrupt_checkpoint_changes_no_variable(session, tmp_path, executor, sharded):
    variables = two_variables(session)
    saver = tf.train.Saver(sharded=sharded)
    prefix = saver.save(session, tmp_path / "m")
    last = max(tmp_path.glob("m.data*"))
    last.write_bytes(last.read_bytes()[:-1] + b"\xff")
    load(variables, 2)
    with pytest.raises(tf.errors.DataLossError, match=last.name):
        saver.restore(session, prefix)
    assert np.unique(session.run(variables)).tolist() == [2]


class Died(BaseException):
    pass


def opener(wrap):
    """An `open` whose files pass every write to the system through `wrap`."""

    class File(io.FileIO):
        write = wrap(io.FileIO.write)

    return lambda path, mode: (
        io.BufferedWriter(File(path, mode)) if "w" in mode else io.FileIO(path)
    )


@pytest.mark.parametrize("dies", [False, True])
@pytest.mark.parametrize(("sharded", "step"), [(False, 1), (False, 2), (True, 1)])
def test_a_save_may_fail_at_any_step(session, tmp_path, monkeypatch, sharded, step, dies):
    variables = two_variables(session)
    saver_def = tf.train.Saver(sharded=sharded, max_to_keep=1).as_saver_def()
    restored = []
    for failing in itertools.count():
        folder, saver, calls = tmp_path / str(failing), tf.train.Saver(saver_def=saver_def), []

        def fallible(function, calls=calls, failing=failing):
            def call(*arguments, **options):
                calls.append(function)
                if dies and len(calls) > failing:  # a dead process cleans nothing up either
                    raise Died
                if len(calls) == failing + 1:
                    raise OSError(errno.ENOSPC, "No space left on device")
                return function(*arguments, **options)

            return call

        load(variables, 1)
        saver.save(session, folder / "m", 1, write_meta_graph=False)
        load(variables, 2)
        with monkeypatch.context() as patch:
            for name in ("fsync", "mkdir", "open", "remove", "replace", "rmdir"):
                patch.setattr(os, name, fallible(getattr(os, name)))
            patch.setattr(file_systems, "open", fallible(opener(fallible)), raising=False)
            try:
                saver.save(session, folder / "m", step)
            except (Died, tf.errors.ResourceExhaustedError):
                assert dies or not [*folder.glob("*staged*"), *folder.glob("*_temp")]
        load(variables, 0)
        saver.restore(session, tf.train.latest_checkpoint(folder))
        (value,) = np.unique(session.run(variables))
        restored.append(value)
        load(variables, 3)
        assert tf.train.load_variable(saver.save(session, folder / "m", step), "b")[0] == 3
        if len(calls) <= failing:
            break
    assert restored[-1] == 2 and set(restored) == {1, 2}


@pytest.mark.parametrize("name", ["run [1]", "é ü", 'a*b?"\\'])
def test_odd_and_moved_folders(session, tmp_path, name):
    variables = two_variables(session)
    saver = tf.train.Saver(sharded=True, max_to_keep=1)
    for step in (1, 2):
        saver.save(session, tmp_path / name / "m[0]", step)
    moved = (tmp_path / name).rename(tmp_path / f"{name} moved")
    assert all(path.name.startswith(("m[0]-2.", "checkpoint")) for path in moved.iterdir())
    load(variables, 0)
    saver.restore(session, tf.train.latest_checkpoint(moved))
    assert np.all(session.run(variables))


def test_an_older_checkpoint_stands_in_for_a_lost_one(session, tmp_path):
    two_variables(session)
    saver = tf.train.Saver()
    older, newer = (saver.save(session, tmp_path / "m", step) for step in (1, 2))
    os.remove(newer + ".index")
    assert tf.train.latest_checkpoint(tmp_path) == older


def test_a_damaged_listing_is_not_taken_for_an_empty_folder(tmp_path):
    (tmp_path / "checkpoint").write_text("model_checkpoint_path: m-1")
    with pytest.raises(ValueError, match="Cannot read the checkpoint state file"):
        tf.train.latest_checkpoint(tmp_path)


def test_one_checkpoint_under_two_spellings_is_not_deleted(session, tmp_path):
    two_variables(session)
    saver = tf.train.Saver(max_to_keep=1)
    saver.save(session, f"{tmp_path}/./m")
    assert tf.train.checkpoint_exists(saver.save(session, tmp_path / "m"))


def test_the_model_is_not_copied(session, tmp_path):
    size = 8 << 20
    for use_resource in (False, True):
        tf.Variable(tf.random_uniform([size // 8]), use_resource=use_resource)
    saver = tf.train.Saver()
    session.run(tf.global_variables_initializer())
    prefix = saver.save(session, tmp_path / "m")
    tracemalloc.start()
    try:
        saver.save(session, prefix)
        assert tracemalloc.get_traced_memory()[1] < size / 4
        saver.restore(tf.Session(), prefix)
        assert tracemalloc.get_traced_memory()[1] < size * 1.25
    finally:
        tracemalloc.stop()


def test_a_saveable_object_of_ones_own(session, tmp_path):
    class Halves(SaveableObject):
        def restore(self, restored_tensors, restored_shapes):
            return self.op.assign(tf.concat(restored_tensors, 0))

    state = tf.Variable([1, 2, 3], collections=[])
    specs = [
        SaveSpec(state[:1], "", "s-head"),
        SaveSpec(lambda: state[1:], "", "s-tail", "int32", ""),
    ]
    tf.add_to_collection(tf.GraphKeys.SAVEABLE_OBJECTS, Halves(state, specs, "s"))
    saver = tf.train.Saver()
    session.run(state.initializer)
    prefix = saver.save(session, tmp_path / "m")
    assert tf.train.list_variables(prefix) == [("s-head", [1]), ("s-tail", [2])]
    state.load([0, 0, 0])
    saver.restore(session, prefix)
    assert state.eval().tolist() == [1, 2, 3]


def test_a_builder_of_ones_own(session, tmp_path):
    class Doubling(BaseSaverBuilder):
        def restore_op(self, *arguments):
            return [2 * tensor for tensor in super().restore_op(*arguments)]

    variables = two_variables(session)
    saver = tf.train.Saver(builder=Doubling())
    saver.restore(session, saver.save(session, tmp_path / "m"))
    assert np.unique(session.run(variables)).tolist() == [2]


def test_what_is_not_supported_is_refused_by_name(session, tmp_path):
    two_variables(session)
    with pytest.raises(NotImplementedError, match="save_debug_info"):
        tf.train.Saver().save(session, tmp_path / "m", save_debug_info=True)


def test_printing_a_checkpoint(session, tmp_path, capsys):
    two_variables(session)
    prefix = tf.train.Saver().save(session, tmp_path / "m")
    print_tensors_in_checkpoint_file(prefix, "b", False)
    print_tensors_in_checkpoint_file(prefix, "", False)
    assert (
        capsys.readouterr().out == "tensor_name:  b\n[1 1]\na (DT_INT32) [2]\nb (DT_INT32) [2]\n\n"
    )


@pytest.mark.parametrize("count", [1, 8])
def test_a_restore_over_values_does_not_hold_the_model_twice(session, tmp_path, count):
    size, level = 32 << 20, tf.placeholder(tf.float32, [])
    shape = [size // 4 // count]
    made = [tf.Variable(tf.fill(shape, level), use_resource=n % 2 == 1) for n in range(count)]
    saver, initializer = tf.train.Saver(), tf.global_variables_initializer()
    session.run(initializer, {level: 1})
    prefix = saver.save(session, tmp_path / "m")
    tracemalloc.start()
    try:
        session.run(initializer, {level: 2})
        tracemalloc.reset_peak()
        saver.restore(session, prefix)
        assert tracemalloc.get_traced_memory()[1] < size * 1.3
    finally:
        tracemalloc.stop()
    assert all((value == 1).all() for value in session.run(made))
    session.run(initializer, {level: 2})
    with open(f"{prefix}.data-00000-of-00001", "r+b") as data:
        data.seek(size - 1)
        data.write(b"\xff")
    with pytest.raises(tf.errors.DataLossError, match=r"m\.data"):
        saver.restore(session, prefix)
    assert all((value == 2).all() for value in session.run(made))


def test_what_a_killed_save_left_is_cleared_by_the_next(session, tmp_path):
    two_variables(session)
    code = "from headrace.base import staging; print(staging.new_suffix())"
    dead = subprocess.check_output([sys.executable, "-c", code], text=True).strip()
    elsewhere, alive = ".staged0_1_a", staging.new_suffix()
    gone = [f"m-1.data-00000-of-00001{dead}", f"m-1.index{dead}", f"m-1.meta{dead}"]
    old = ["m-2.data-00000-of-00001.staged0_1_b", "m-2_temp/part-00000-of-00002.index"]
    kept = [f"m-3.data-00000-of-00001{alive}", f"m-4.meta{elsewhere}"]
    (tmp_path / "m-2_temp").mkdir()
    for name in gone + old + kept:
        (tmp_path / name).touch()
    for name in [*old, "m-2_temp"]:
        os.utime(tmp_path / name, (0, 0))
    tf.train.Saver().save(session, tmp_path / "m", 9, write_state=False)
    assert sorted(p.name for p in tmp_path.iterdir() if not p.name.startswith("m-9")) == kept


def test_the_v1_format(session, tmp_path):
    values = [np.arange(2000.0), np.array([b"a", b""], object), np.int8([-3]), np.array(True)]
    made = [tf.Variable(value) for value in values]
    made += partitioned_variables(tf, parts=(3, 2))[0]
    session.run(tf.global_variables_initializer())
    before = session.run(made)
    tf.train.Saver().save(session, tmp_path / "m-2")
    saver = tf.train.Saver(write_version=tf.train.SaverDef.V1, max_to_keep=1)
    for step in (1, 2):
        prefix = saver.save(session, tmp_path / "m", step)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["checkpoint", "m-2", "m-2.meta"]
    with tf.Session() as other:
        tf.train.Saver().restore(other, prefix)
        for found, expected in zip(other.run(made), before, strict=True):
            np.testing.assert_array_equal(found, expected)
    Path(prefix).write_bytes(Path(prefix).read_bytes()[:-1])
    with pytest.raises(tf.errors.DataLossError, match="m-2"):
        saver.restore(session, prefix)


def test_a_listing_that_was_written_on_windows(session, tmp_path):
    two_variables(session)
    prefix = tf.train.Saver().save(session, tmp_path / "m")
    (tmp_path / "checkpoint").write_text('model_checkpoint_path: "C:\\\\runs\\\\m"\r\n')
    assert tf.train.latest_checkpoint(tmp_path) == prefix
