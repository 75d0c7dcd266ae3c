"""Under `headrace run`, compiled steps run in the thread that calls them."""

import os
import subprocess
import sys

import pytest
from launching import HEADRACE

FEEDS = """
import jax
import numpy as np
import tensorflow as tf

x = tf.placeholder(tf.float32, [300, 100])
kept = tf.Variable(tf.zeros([300, 100]))
step = tf.assign(kept, x), tf.reduce_sum(x, 1)
session = tf.Session()
session.run(kept.initializer)
numbers = np.arange(30016, dtype=np.float32) % 7
for start in range(16):  # every alignment, and both orders
    for order in "CF":
        fed = numbers.copy()[start : start + 30000].reshape(300, 100, order=order)
        expected = fed.copy()
        assigned, sums = session.run(step, {x: fed})
        fed[:] = -1
        assert (assigned == expected).all() and (session.run(kept) == expected).all()
        assert (sums == expected.sum(1)).all()
assert jax.config.values["jax_cpu_enable_async_dispatch"]
"""

DAEMONS = """
import threading
import tensorflow as tf

weights = tf.Variable(tf.ones([300, 300]))
step = tf.assign(weights, tf.tanh(weights @ weights))
session = tf.Session()
session.run(weights.initializer)
steps = threading.Semaphore(0)

def train():
    while True:
        session.run(step)
        steps.release()

for _ in range(3):
    threading.Thread(target=train, daemon=True).start()
for _ in range(50):
    steps.acquire()
"""


def run(program):
    environment = os.environ | {"HEADRACE_EXECUTOR": "xla"}
    subprocess.run([*HEADRACE, "run", "-c", program], env=environment, check=True, timeout=120)


def test_a_large_feed_is_read_wherever_it_lies_and_is_not_kept():
    run(FEEDS)


def test_a_program_exits_cleanly_while_its_daemon_threads_are_in_a_step():
    run(DAEMONS)


@pytest.mark.parametrize("is_installed", [False, True])
def test_install_tunes_the_process_and_a_plain_import_does_not(is_installed):
    program = f"""
import headrace
from headrace.base import allocator
from headrace.runtime.state import dispatch

if {is_installed}:
    headrace.install()
assert dispatch.is_inline() == {is_installed}
assert {is_installed} or not allocator.keep_freed_memory()
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=120)
