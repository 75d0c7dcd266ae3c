"""A program that seeds NumPy gets the numbers that it would get under TensorFlow."""

import os
import subprocess
import sys

PROGRAM = """
import sys, threading
import numpy as np
from headrace import tf

def load():
    while not done.wait(0.001):
        drawn.append(np.random.rand())

np.random.seed(1)
drawn, done, rand = [], threading.Event(), np.random.rand
loader = threading.Thread(target=load)
loader.start()
x = tf.placeholder(tf.float32)
tf.Session().run(tf.sin(x), {x: 1})
assert "jax" in sys.modules
done.set()
loader.join()
drawn.append(np.random.rand())
assert drawn == np.random.RandomState(1).rand(len(drawn)).tolist()
assert np.random.rand is rand
"""


def test_the_first_compilation_neither_moves_nor_rewinds_the_global_generator():
    environment = os.environ | {"HEADRACE_EXECUTOR": "xla"}
    subprocess.run([sys.executable, "-c", PROGRAM], env=environment, check=True, timeout=120)
