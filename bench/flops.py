"""Prints the GFLOP in a step of each workload named: headrace run bench/flops.py NAME ...

They are those of its products and convolutions, done directly. Depthwise ones are left out.
"""

import math
import os
import sys

import numpy as np
from headrace.ops.math import products
from headrace.ops.nn import conv_numpy

import wider
import workloads
from workloads import tf

counts = []


def counted(a, b, out=None):
    result = np.matmul(a, b, out=out)
    counts.append(2 * result.size * a.shape[-1])
    return result


os.environ["HEADRACE_EXECUTOR"] = "numpy"
products.multiplied = conv_numpy.multiplied = counted
for name in sys.argv[1:]:
    with tf.Graph().as_default(), tf.Session() as session:
        workload = {**workloads.WORKLOADS, **wider.WORKLOADS}[name]()
        session.run(tf.global_variables_initializer())
        counts.clear()
        workload.step(session, 0, False)
        print(name, f"{math.fsum(counts) / 1e9:.3g}")
