"""Saves on a store, stopped at each request in turn.

They take minutes on the served stores: EVERY_STORE=1 pytest tests/stores/test_saving.py
"""

import contextlib
import itertools
import os
import signal
import sys
import threading

import numpy as np
import pytest
from saving.stopped import LATER, NEW, OLD, V2, Model, each_format, over_or_beside, stored

from headrace import tf
from headrace.base import staging
from headrace.formats import checkpoint
from headrace.lib.estimator.export import writing

gfile = tf.io.gfile
on_s3 = pytest.mark.parametrize("store", ["s3"], indirect=True)
on_plain = pytest.mark.parametrize("store", ["plain"], indirect=True)
quickly = pytest.mark.parametrize(
    "store", ["plain", "s3", "gcs"] if os.environ.get("EVERY_STORE") else ["plain"], indirect=True
)


def each_request(store, root, model, stand_in):
    """Start afresh for each request of a save that changes the store, and `stand_in` for that."""
    for number in itertools.count():
        store.on_change, changes, reached = None, itertools.count(), []
        getattr(store, "objects", {}).clear()
        model.start(f"{root}/{number}")

        def on_change(send, number=number, changes=changes, reached=reached):
            if next(changes) != number:
                return send()
            store.on_change = None
            reached.append(True)
            stand_in(send)

        store.on_change = on_change
        yield
        if not reached:
            return


@contextlib.contextmanager
def signalling(handler):
    """A stand-in that has `handler` run while the request is under way."""
    has_begun, armed = threading.Event(), threading.Lock()
    armed.acquire()

    def stand_in(send):
        has_begun.clear()
        armed.release()
        while not has_begun.wait(0.001):  # one that comes just before a wait does not end it
            signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)
        send()

    def handle_once(*_):
        if armed.acquire(blocking=False):
            has_begun.set()
            handler()

    earlier = signal.signal(signal.SIGUSR1, handle_once)
    try:
        yield stand_in
    finally:
        signal.signal(signal.SIGUSR1, earlier)


@on_s3
@each_format
def test_a_reader_finds_one_save_after_every_request(store, root, version, sharded):
    def look(send):
        send()
        try:
            found.append(stored(root))
        except Exception as error:
            found.append(error)

    model, found = Model(version, sharded), []
    model.start(root)
    store.on_change = look
    model.save(1)
    assert set(found) <= {OLD, NEW} and found == sorted(found) and found[-1] == NEW
    assert not any(map(staging.is_staged, gfile.listdir(root)))


@quickly
@each_format
@over_or_beside
def test_a_process_that_dies(store, root, version, sharded, step, monkeypatch):
    def die(send):
        store.is_refusing = True

    model, found = Model(version, sharded), []
    monkeypatch.setattr(staging, "owner_is_dead", lambda suffix: suffix in " ".join(left))
    left = []
    for _ in each_request(store, root, model, die):
        with contextlib.suppress(tf.errors.OpError):
            model.save(step)
        store.is_refusing, store.on_change = False, None
        found.append(model.restored())
        left = gfile.listdir(model.folder)
        model.set(LATER)
        model.save(step)
        assert stored(model.folder) == LATER
        assert not any(map(staging.is_staged, gfile.listdir(model.folder)))
    assert found == sorted(found) and set(found) == {OLD, NEW}


@quickly
@each_format
@over_or_beside
def test_ctrl_c(store, root, version, sharded, step):
    def interrupt():
        raise KeyboardInterrupt

    model, found = Model(version, sharded), set()
    with signalling(interrupt) as stand_in:
        for _ in each_request(store, root, model, stand_in):
            try:
                model.save(step)
            except KeyboardInterrupt:
                found.add(stored(model.folder))
                model.set(LATER)
                model.save(step)
                assert model.restored() == LATER
    assert NEW in found and found <= {OLD, NEW}


@quickly
@each_format
@pytest.mark.parametrize(("step", "exits"), [(1, False), (2, True)])
def test_a_handler_that_saves(store, root, version, sharded, step, exits):
    def handler():
        model.set(LATER)
        model.save(step)
        found.append(stored(model.folder))
        if exits:
            sys.exit()
        model.set(NEW)

    model, found = Model(version, sharded), []
    with signalling(handler) as stand_in:
        for _ in each_request(store, root, model, stand_in):
            with contextlib.suppress(SystemExit):
                model.save(step)
            assert stored(model.folder) in (NEW, LATER)
    assert set(found) == {LATER}


@on_plain
def test_what_was_verified_can_be_read_after_another_save(root):
    checkpoint.write_bundle(f"{root}/m", {"a": np.arange(4), "b": [b"x", b""], "c": np.zeros(0)})
    reader = checkpoint.open_reader(f"{root}/m")
    for name in "cba":
        reader.verify(name, [0], reader.shape(name))
    gfile.rmtree(root)
    assert [reader.read(name).tolist() for name in "abc"] == [[0, 1, 2, 3], [b"x", b""], []]


@pytest.mark.parametrize("store", ["gcs"], indirect=True)
@pytest.mark.parametrize("name", ["/run [1]/", "/run//m"])
def test_prefixes_with_slashes_to_spare(root, name):
    model = Model(V2, sharded=True)
    model.set(OLD)
    saver = tf.train.Saver(sharded=True, max_to_keep=1, save_relative_paths=True)
    for step in (1, None):
        prefix = saver.save(model.session, root + name, step)
    assert tf.train.latest_checkpoint(os.path.dirname(prefix)) == prefix
    assert stored(prefix) == OLD and not tf.train.checkpoint_exists(f"{prefix}-1")


def model_fn(features, mode):
    weight = tf.get_variable("weight", initializer=0.0)
    loss = tf.reduce_sum((features["x"] * weight - 2) ** 2)
    train = tf.train.GradientDescentOptimizer(0.25).minimize(loss, tf.train.get_global_step())
    return tf.estimator.EstimatorSpec(mode, weight * features["x"], loss, train)


@on_s3
def test_an_estimator_resumes_evaluates_and_exports(root):
    def inputs():
        return {"x": tf.ones([1])}

    def serving():
        x = {"x": tf.placeholder(tf.float32, [1])}
        return tf.estimator.export.ServingInputReceiver(x, x)

    for _ in range(2):
        config = tf.estimator.RunConfig(f"{root}/run[1]", keep_checkpoint_max=1)
        estimator = tf.estimator.Estimator(model_fn, config=config).train(inputs, steps=1)
    assert estimator.evaluate(inputs, steps=1)["loss"] == 0.25
    (events,) = gfile.glob(f"{root}/*/eval/*")
    assert [event.step for event in tf.train.summary_iterator(events)][-1] == 2
    assert len(gfile.glob(f"{root}/*/*.index")) == 1
    export = estimator.export_saved_model(f"{root}/exports", serving)
    assert len(gfile.listdir(f"{root}/exports")) == 1
    with tf.Session(graph=tf.Graph()) as session:
        tf.saved_model.load(session, ["serve"], export)
        assert session.run("weight:0") == 1.5
    tf.summary.FileWriterCache.clear()


@on_plain
def test_an_export_that_was_half_moved_displaces_no_whole_one(root):
    for path in ["1500000001", "1500000003", "temp-1500000002" + staging.new_suffix()]:
        gfile.GFile(f"{root}/{path}/saved_model.pb", "w").write("whole")
    gfile.makedirs(f"{root}/1500000002/variables")
    writing.garbage_collect_exports(root, 2)
    assert gfile.exists(f"{root}/1500000001/saved_model.pb")
