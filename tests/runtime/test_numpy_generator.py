"""A program that seeds NumPy gets the numbers that it would get under TensorFlow."""

import os
import subprocess
import sys

PROGRAM = """
import sys
import numpy as np
from headrace import tf

np.random.seed(1)
x = tf.placeholder(tf.float32)
tf.Session().run(tf.sin(x), {x: 1})
assert "jax" in sys.modules
assert np.random.rand() == np.random.RandomState(1).rand()
"""


def test_the_first_compilation_draws_nothing_from_the_global_generator():
    environment = os.environ | {"HEADRACE_EXECUTOR": "xla"}
    subprocess.run([sys.executable, "-c", PROGRAM], env=environment, check=True, timeout=120)
