import sys
import threading

import pytest

from headrace import tf


def started(target):
    thread = threading.Thread(target=target, name="worker", daemon=True)
    thread.start()
    return thread


def test_join_raises_the_first_error_from_a_thread():
    coordinator = tf.train.Coordinator()

    def fail():
        with coordinator.stop_on_exception():
            raise KeyError("first")
        coordinator.request_stop(ValueError("second"))

    coordinator.register_thread(started(coordinator.wait_for_stop))
    with pytest.raises(KeyError, match="first"):
        coordinator.join([started(fail)])
    assert coordinator.joined
    coordinator.clear_stop()
    assert not coordinator.should_stop() and not coordinator.wait_for_stop(0)


def test_the_end_of_input_is_a_clean_stop():
    coordinator = tf.train.Coordinator()
    try:
        raise tf.errors.OutOfRangeError(None, None, "done")
    except tf.errors.OutOfRangeError:
        coordinator.request_stop(sys.exc_info())
    coordinator.join()
    assert coordinator.should_stop()


def test_an_error_after_join_is_raised_at_once():
    coordinator = tf.train.Coordinator(clean_stop_exception_types=[KeyError])
    coordinator.join()
    coordinator.request_stop(KeyError())
    with pytest.raises(ValueError, match="late"):
        coordinator.request_stop(ValueError("late"))


def test_a_thread_that_will_not_stop_is_named():
    coordinator, release = tf.train.Coordinator(), threading.Event()
    threads = [started(release.wait)]
    coordinator.request_stop()
    coordinator.join(threads, stop_grace_period_secs=0.01, ignore_live_threads=True)
    with pytest.raises(RuntimeError, match="still running: worker"):
        coordinator.join(threads, stop_grace_period_secs=0.01)
    release.set()


@pytest.mark.parametrize("interval", [None, 0.001])
def test_a_looper_repeats_until_it_is_stopped(interval):
    coordinator, calls = tf.train.Coordinator(), []

    def count(item, limit):
        calls.append(item)
        if len(calls) == limit:
            coordinator.request_stop()

    tf.train.LooperThread.loop(coordinator, interval, count, ["x"], {"limit": 3})
    coordinator.join()
    assert calls == ["x"] * 3
