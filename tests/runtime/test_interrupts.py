"""Wherever a step is interrupted, each variable is as it was before it or after."""

import faulthandler
import os
import signal
import subprocess
import sys
import threading
import time

import jax
import numpy as np
import pytest
from interrupting import Interrupt, at_each_point, handling, interrupt, send_signal

from headrace import tf
from headrace.runtime.xla.tracer import Tracer


class Model:
    """Sparse Adam writes each slot twice, and an op on strings may split the step."""

    def __init__(self, is_split):
        table = tf.Variable(np.eye(3, dtype=np.float32))
        weights = tf.Variable(np.ones((3, 1), np.float32), use_resource=True)
        loss = tf.reduce_sum(tf.square(tf.gather(table, [0, 2]) @ weights))
        self.step = tf.train.AdamOptimizer(0.1).minimize(loss, tf.train.create_global_step())
        if is_split:
            with tf.control_dependencies([self.step]):
                text = tf.as_string(tf.identity(loss))
            self.step = tf.Variable(0).assign_add(tf.strings.length(text)).op
        self.variables, self.reset = tf.global_variables(), tf.global_variables_initializer()
        self.session = tf.Session()
        for _ in range(3):  # so that there are tapes
            self.start()
            self.before = self.values()
            self.run()
            self.after = self.values()

    def start(self):
        self.session.run(self.reset)
        self.run()

    def run(self):
        self.session.run(self.step)

    def values(self):
        return [value.tolist() for value in self.session.run(self.variables)]


@pytest.fixture(autouse=True)
def jax_is_left_as_it_was():
    """An exception that is raised at any line at all can skip JAX's own `finally`."""
    with jax.enable_x64(False):
        yield


@pytest.mark.parametrize("is_split", [False, True])
def test_an_exception_at_each_point(executor, is_split):
    model = Model(is_split)
    model.start()
    watched = os.path.dirname(tf.__path__[0]), os.path.dirname(jax.__file__)
    for _ in at_each_point(model.run, interrupt, watched):
        for value, *either in zip(model.values(), model.before, model.after, strict=True):
            assert value in either
        assert sys.float_info.min / 2 > 0
        model.start()


@pytest.mark.parametrize("is_split", [False, True])
@pytest.mark.parametrize("raises", [False, True])
def test_a_signal_at_each_point_finds_the_whole_model_before_or_after(executor, is_split, raises):
    model, seen = Model(is_split), []

    def handler(*_):
        seen.append(model.values())
        if raises:
            raise Interrupt

    model.start()
    with handling(handler):
        outcomes = []
        for was_interrupted in at_each_point(model.run, send_signal):
            assert model.values() == (seen[-1] if was_interrupted else model.after)
            assert signal.getsignal(signal.SIGTERM) is handler
            outcomes.append(was_interrupted)
            model.start()
    assert outcomes[:-1] == [raises] * len(seen)
    assert all(values in (model.before, model.after) for values in seen)
    assert model.before in seen
    assert model.after in seen


def test_an_exception_at_each_point_of_a_programs_first_call(monkeypatch):
    monkeypatch.setenv("HEADRACE_EXECUTOR", "xla")
    counter = tf.Variable(0)
    step, session = counter.assign_add(1).op, tf.Session()
    session.run(counter.initializer)
    session.run(step)
    (segment,) = session._plan([], [step], []).runners
    (executable,) = segment._programs.values()
    last, watched = 1, (os.path.dirname(jax.__file__), os.path.dirname(tf.__path__[0]))

    def first_call():
        executable._program._call = None
        session.run(step)

    for _ in at_each_point(first_call, interrupt, watched):
        assert session.run(counter) - last in (0, 1)
        last = session.run(counter)


def test_an_error_that_a_handler_raises_is_not_taken_for_a_kernels(monkeypatch):
    monkeypatch.setenv("HEADRACE_EXECUTOR", "numpy")
    model = Model(False)

    def handler(*_):
        raise ValueError("the handler's")

    def run():
        try:
            model.run()
        except ValueError as error:
            caught.append(str(error))

    sent, caught = [], []
    with handling(handler):
        list(at_each_point(run, lambda: sent.append(1) or send_signal()))
    assert caught == ["the handler's"] * len(sent)


@pytest.mark.parametrize("blocked_in", ["queue", "py_func", "loop"])
def test_ctrl_c_still_ends_a_wait_that_follows_a_write(executor, blocked_in):
    counter = tf.Variable(0)
    with tf.control_dependencies([counter.assign_add(1)]):
        step = {
            "queue": lambda: tf.FIFOQueue(1, tf.int32).dequeue(),
            "py_func": lambda: tf.py_func(lambda: time.sleep(300), [], []),
            "loop": lambda: tf.while_loop(lambda x: x > 0, lambda x: x % 7 + 1, [tf.constant(1)]),
        }[blocked_in]()
    session = tf.Session()
    session.run(counter.initializer)

    def once_written():
        while not session.run(counter):
            time.sleep(0.01)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGTERM)

    with handling(interrupt), pytest.raises(Interrupt):
        threading.Thread(target=once_written).start()
        session.run(step)


def test_a_handler_that_a_c_library_installed_is_kept(tmp_path):
    counter, seen = tf.Variable(0), []
    with handling(lambda *_: seen.append(1)), open(tmp_path / "stacks", "w") as file:
        faulthandler.register(signal.SIGTERM, file, chain=True)
        try:
            tf.Session().run(counter.initializer)
            send_signal()
        finally:
            faulthandler.unregister(signal.SIGTERM)
    assert seen
    assert "most recent call first" in (tmp_path / "stacks").read_text()


PREEMPTED = """
import os, signal, sys, threading
import tensorflow as tf

weights, steps = tf.Variable(tf.zeros([400, 400])), tf.Variable(0.0)
train = tf.group(weights.assign_add(tf.tanh(weights @ weights) * 0 + 1), steps.assign_add(1))
saver, session = tf.train.Saver(), tf.Session()
session.run(tf.global_variables_initializer())
session.run(train)
saves = []
signal.signal(signal.SIGTERM, lambda *_: saves.append(saver.save(session, sys.argv[1])))
for number in range(10):
    threading.Timer(0.02, os.kill, (os.getpid(), signal.SIGTERM)).start()
    while len(saves) == number:
        session.run(train)
    saved = tf.train.load_checkpoint(saves[-1])
    assert (saved.get_tensor("Variable") == saved.get_tensor("Variable_1")).all()
"""


def test_a_sigterm_handler_saves_under_headrace_run(executor, tmp_path):
    command = [sys.executable, "-m", "headrace", "run", "-c", PREEMPTED, tmp_path / "model"]
    subprocess.run(command, check=True, timeout=120)


def test_a_handler_may_run_a_step_while_another_is_being_traced(monkeypatch):
    monkeypatch.setenv("HEADRACE_EXECUTOR", "xla")
    counter, x, seen = tf.Variable(tf.zeros([5000])), tf.placeholder(tf.float32, []), []
    total, session = tf.reduce_sum(counter + np.arange(5000) % 2), tf.Session()
    session._runtime.store.variable(counter._storage).write(
        np.ones(5000)
    )  # as after a step on NumPy
    run_nodes = Tracer.run

    def signalled(*arguments):
        monkeypatch.setattr(Tracer, "run", run_nodes)
        send_signal()
        return run_nodes(*arguments)

    monkeypatch.setattr(Tracer, "run", signalled)
    with handling(lambda *_: seen.append(session.run(total))):
        assert session.run(x * 2, {x: 1}) == 2
    assert seen == [session.run(total)] == [7500]
