"""Ctrl-C, death, or a signal handler that saves, at each point in turn of a save."""

import contextlib
import gc
import inspect
import itertools
import os
import shutil
import sys

import pytest
from headrace import tf
from headrace.base import file_systems, staging, uninterrupted
from headrace.formats import checkpoint
from headrace.formats.checkpoint import v1, writer
from headrace.lib.train.saving import saver, shards
from saving.stopped import LATER, NEW, OLD, V1, V2, Model, each_format, over_or_beside, stored

#: The code that changes files or the saver. The rest computes, and stops as its caller does.
WATCHED = {
    inspect.getfile(module) for module in (saver, shards, writer, v1, uninterrupted, file_systems)
}


@pytest.fixture(autouse=True)
def no_waiting_for_the_disk(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


@contextlib.contextmanager
def at_point(number, handler, place):
    """Call `handler`, as a signal would, at the first line after `number` different places."""
    seen, called = set(), []

    def trace(frame, event, argument):
        if called or frame.f_code.co_filename not in WATCHED:
            return None
        if event == "line":
            seen.add(place(frame))
            if len(seen) > number:
                called.append(True)
                handler()
        return trace

    gc.disable()  # or the lines of earlier saves' finalizers would count
    sys.settrace(trace)
    try:
        yield called
    finally:
        sys.settrace(None)
        gc.enable()


@each_format
@over_or_beside
def test_ctrl_c(tmp_path, version, sharded, step):
    def interrupt():
        raise KeyboardInterrupt

    def line(frame):
        return frame.f_code, frame.f_lineno

    model, found = Model(version, sharded), []
    for number in itertools.count():
        model.start(tmp_path / str(number))
        try:
            with at_point(number, interrupt, line) as called:
                model.save(step)
        except KeyboardInterrupt:
            found.append(stored(model.folder))
            model.set(LATER)
            model.save(step)
            assert model.restored() == LATER
        else:
            assert not called
            break
    assert set(found) == {OLD, NEW}


@each_format
@pytest.mark.parametrize(
    ("step", "handlers_step", "exits"), [(1, 1, False), (2, 2, False), (2, 2, True), (1, 2, False)]
)
def test_a_handler_that_saves(tmp_path, version, sharded, step, handlers_step, exits):
    def handler():
        model.set(LATER)
        model.save(handlers_step)
        assert stored(model.folder) == LATER
        if exits:
            sys.exit()
        model.set(NEW)

    def stage(frame):
        """A handler finds the same at two lines between which no file has come or gone."""
        return frame.f_code.co_filename, *os.listdir(model.folder)

    model = Model(version, sharded)
    for number in itertools.count():
        model.start(tmp_path / str(number))
        with contextlib.suppress(SystemExit), at_point(number, handler, stage) as called:
            model.save(step)
        assert stored(model.folder) in (NEW, LATER)
        assert exits or not any(map(staging.is_staged, os.listdir(model.folder)))
        if not called:
            break
    assert number > 4


@each_format
@over_or_beside
def test_death(tmp_path, monkeypatch, version, sharded, step):
    def copying_first(function):
        def call(*arguments):
            copies.append(shutil.copytree(model.folder, tmp_path / str(len(copies))))
            return function(*arguments)

        return call

    model, copies, found = Model(version, sharded), [], []
    model.start(tmp_path / "run")
    with monkeypatch.context() as patch:
        for name in ("fsync", "replace", "remove"):
            patch.setattr(os, name, copying_first(getattr(os, name)))
        model.save(step, write_meta_graph=True)
    shutil.rmtree(model.folder)
    monkeypatch.setattr(staging, "owner_is_dead", lambda suffix: suffix in left)
    for copy in copies:
        model.folder, left = str(copy), " ".join(os.listdir(copy))
        found.append(model.restored())
        model.save(step)
        assert stored(copy) == found[-1] and not any(map(staging.is_staged, os.listdir(copy)))
    assert found == sorted(found) and set(found) == {OLD, NEW}


@each_format
def test_a_reader_gets_one_save_whenever_one_lands(tmp_path, version, sharded):
    def access(frame):
        """Each operation on a file is a place of its own."""
        return frame.f_code.co_qualname.startswith("LocalFileSystem") and frame

    model, found = Model(version, sharded), set()
    for number in itertools.count():
        model.start(tmp_path / str(number))
        with (
            contextlib.suppress(tf.errors.DataLossError),
            at_point(number, lambda: model.save(1), access) as called,
        ):
            found.add(stored(model.folder))
        if not called:
            break
    assert found == {OLD, NEW}


def test_a_save_that_displaces_the_newest_does_not_hide_the_folder(tmp_path):
    def line(frame):
        return frame.f_code, frame.f_lineno, frame.f_back.f_lasti

    model = Model(V2, sharded=False)
    for number in itertools.count():
        model.start(tmp_path / str(number))
        with at_point(number, lambda: model.save(2), line) as called:
            assert tf.train.latest_checkpoint(model.folder)
        if not called:
            break


@each_format
def test_the_digest_tells_saves_apart(tmp_path, version, sharded):
    model = Model(version, sharded)
    model.start(tmp_path)
    prefix = tf.train.latest_checkpoint(tmp_path)
    first, second = (checkpoint.open_reader(prefix) for _ in range(2))
    model.save(1)
    assert first.digest == second.digest != checkpoint.open_reader(prefix).digest


@pytest.mark.parametrize(("moved", "expected"), [(0, OLD), (1, NEW), (2, NEW)])
def test_a_stopped_save_in_the_first_format(tmp_path, moved, expected):
    """It had no commit file: the shards, then the index, were renamed."""
    model = Model(V2, sharded=True)
    model.start(tmp_path / "run")
    model.saver.save(model.session, tmp_path / "m", 1, write_meta_graph=False, write_state=False)
    for number, path in enumerate(sorted(tmp_path.glob("m-1.*"))):
        suffix = ".staged0badcafe_1_0a1b2c3d" * (number >= moved)
        path.rename(tmp_path / "run" / (path.name + suffix))
    assert model.restored() == expected
    model.set(LATER)
    model.save(1)
    assert model.restored() == LATER


def test_a_users_old_file_is_not_taken_for_a_leftover(tmp_path):
    (tmp_path / "notes.staged_rollout").touch()
    os.utime(tmp_path / "notes.staged_rollout", (0, 0))
    Model(V1, sharded=True).start(tmp_path)
    assert (tmp_path / "notes.staged_rollout").exists()


def test_a_relative_prefix_that_ends_in_a_slash(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = Model(V2, sharded=False)
    model.set(OLD)
    model.saver.save(model.session, "run/")
    assert stored("run") == OLD
