"""A step that runs out of a GPU's memory leaves the variables as they were."""

import jax
import numpy as np
import pytest

from headrace import tf
from headrace.runtime.xla import donation
from headrace.runtime.xla.accelerated import DeviceExecutable


@pytest.mark.parametrize("is_foreseen", [True, False])
def test_a_step_that_is_too_large(gpu, monkeypatch, is_foreseen):
    if not is_foreseen:  # as when another process holds the memory
        monkeypatch.setattr(DeviceExecutable, "_capacity", lambda _: 2**62)
    with tf.device("/gpu:0"):
        weight, size = tf.Variable([1.0, 2.0]), tf.placeholder(tf.int32, [])
        column = tf.cast(tf.range(size), tf.float32) * weight[0]
        huge = tf.sin(column[:, None] * column)
        step = weight.assign_add(tf.fill([2], huge[1, 1]))
    session = tf.Session()
    session.run(weight.initializer)
    before = session.run(step, {size: 4}).tolist()
    with pytest.raises(tf.errors.ResourceExhaustedError, match="OOM when allocating"):
        session.run([step.op, huge], {size: 2**23})
    assert session.run(weight).tolist() == before
    assert session.run(step, {size: 4}).tolist() != before


@pytest.fixture
def memory(monkeypatch):
    """A device that fails a call, after taking its variables, while `taken` is over 100."""
    memory = {"bytes_in_use": 0}
    call = donation.call_and_store

    def failing(program, arguments, updated):
        results = call(program, arguments, updated)
        if memory["bytes_in_use"] > 100:
            for cell in updated:
                cell.value.delete()
            raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory")
        return results

    monkeypatch.setattr(DeviceExecutable, "_memory", lambda _: [memory])
    monkeypatch.setattr(donation, "call_and_store", failing)
    return memory


def test_a_step_that_used_to_fit(gpu, traffic, memory):
    with tf.device("/gpu:0"):
        count = tf.Variable(np.zeros(1000, np.float32))
        step = count.assign_add(tf.ones(1000)).op
    session = tf.Session()
    session.run(count.initializer)
    for taken, is_copied in (50, False), (50, False), (40, False), (60, True), (55, False):
        traffic.reset()
        memory["bytes_in_use"] = taken
        session.run(step)
        assert traffic.fetched >= 4000 if is_copied else traffic.fetched < 100
    memory["bytes_in_use"] = 101
    with pytest.raises(tf.errors.ResourceExhaustedError):
        session.run(step)
    memory["bytes_in_use"] = 0
    session.run(step)
    assert session.run(count).tolist() == [6] * 1000


def test_a_step_that_fits_only_without_padding_runs_once(gpu, memory, monkeypatch):
    with tf.device("/gpu:0"):
        x, total = tf.placeholder(tf.float32, [None]), tf.Variable(0.0)
        step, session = total.assign_add(tf.reduce_sum(x)), tf.Session()
    given = DeviceExecutable._given

    def weighed(executable, arguments):
        arrays = given(executable, arguments)
        memory["bytes_in_use"] = len(arrays[0])
        return arrays

    monkeypatch.setattr(DeviceExecutable, "_given", weighed)
    session.run(total.initializer)
    assert [session.run(step, {x: np.ones(n)}) for n in (10, 99, 99)] == [10, 109, 208]
