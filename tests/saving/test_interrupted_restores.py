"""However a restore ends, all the variables are the old ones or all are the saved ones."""

import os
import threading

import numpy as np
import pytest
from headrace import tf
from headrace.formats import checkpoint
from headrace.ops.checkpoints import RestoreV2
from headrace.runtime.execution import restoring
from interrupting import at_each_point, handling, interrupt, send_signal
from saving.restored import OLD, SAVED, Model


@pytest.fixture(autouse=True)
def every_tensor_waits_on_disk(monkeypatch):
    monkeypatch.setattr(restoring, "_HELD_TWICE", 0)


RUNTIME = (os.path.dirname(restoring.__file__), os.path.dirname(tf.__path__[0]) + "/base/unint")


@pytest.mark.parametrize("sharded", [False, True])
def test_an_exception_at_each_point(tmp_path, sharded):
    model, found = Model(tmp_path, sharded=sharded), []
    for _ in at_each_point(model.restore, interrupt, RUNTIME):
        found.append(model.found())
        model.set(OLD)
    assert set(found) == {OLD, SAVED}


def test_a_signal_at_each_point(tmp_path):
    model, found = Model(tmp_path, sharded=True), []
    with handling(lambda *_: found.append(model.found())):
        for _ in at_each_point(model.restore, send_signal, RUNTIME):
            assert model.found() == SAVED
            model.set(OLD)
    assert set(found) == {OLD, SAVED}


def test_a_read_that_fails_after_the_commit_is_tried_again(tmp_path, monkeypatch):
    model = Model(tmp_path)

    def out_of_memory(*_):
        raise MemoryError

    with monkeypatch.context() as patch, pytest.raises(tf.errors.ResourceExhaustedError):
        patch.setattr(restoring._Unread, "__array__", out_of_memory)
        model.restore()
    for name in os.listdir(tmp_path):
        os.remove(tmp_path / name)
    assert model.session.run(model.variables[0]).tolist() == [SAVED] * 4


@pytest.mark.parametrize("version", [1, 2])
def test_shards_are_of_one_save_while_another_thread_saves(tmp_path, version):
    model = Model(tmp_path, sharded=True, write_version=version)
    trainer, is_done = tf.Session(config=model.session._config), threading.Event()

    def train():
        for level in range(60):
            trainer.run(model._setting, {model.level: level})
            model.saver.save(trainer, f"{tmp_path}/m", write_meta_graph=False)
        is_done.set()

    threading.Thread(target=train).start()
    seen = set()
    while not is_done.is_set():
        try:
            model.restore()
        except (tf.errors.DataLossError, tf.errors.AbortedError):
            continue
        seen.add(model.found())
    assert len(seen) > 1


def test_a_damaged_second_shard_changes_nothing_even_without_a_barrier(tmp_path):
    """TensorFlow's graphs assign each shard as soon as it is read."""
    variables = [tf.Variable([OLD], name=name) for name in "ab"]
    checkpoint.write_bundle(tmp_path / "m", {"a": np.int32([SAVED]), "b": np.int32([SAVED])})
    with open(tmp_path / "m.data-00000-of-00001", "r+b") as data:
        data.seek(4)
        data.write(b"\xff")
    steps = []
    for variable in variables:
        (value,) = RestoreV2(str(tmp_path / "m"), [variable.op.name], [""], dtypes=[tf.int32])
        steps.append(tf.assign(variable, value))
    session = tf.Session()
    session.run(tf.global_variables_initializer())
    with pytest.raises(tf.errors.DataLossError):
        session.run(steps)
    assert session.run(variables) == [OLD, OLD]
