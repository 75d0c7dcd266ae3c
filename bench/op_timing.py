"""Times the ops of one family under whatever `tensorflow` is. bench/ops.py runs and compares it.

A case's arrays are fed and its results fetched. Backward, the gradient of the result is fed too,
and those of the float inputs are fetched.
"""

import argparse
import json
import statistics
import sys
import time
import zlib

import numpy as np

import grid
from op_cases import FAMILIES, rng, uniform
from workloads import tf

# What takes TensorFlow more seconds than this is timed once.
PATIENCE = 0.5


def tensors_of(structure):
    if isinstance(structure, tf.SparseTensor):
        return [structure.values, structure.indices]
    if isinstance(structure, tf.IndexedSlices):
        return [tf.convert_to_tensor(structure)]
    if isinstance(structure, dict):
        structure = [structure[key] for key in sorted(structure)]
    if isinstance(structure, (list, tuple)):
        return [tensor for part in structure for tensor in tensors_of(part)]
    return [] if structure is None else [structure]


def checksum(results):
    """A mean size, in which each place has its own weight."""
    total = 0.0
    for flat in map(np.ravel, results):
        numbers = [zlib.crc32(text) / 2**32 for text in flat] if flat.dtype == object else flat
        weights = 1 + np.arange(len(flat)) % 7 / 7
        total += np.sum(np.abs(np.asarray(numbers, float)) * weights) / max(len(flat), 1)
    return total


def timed(session, fetches, feeds, seconds):
    start = time.perf_counter()
    check = checksum(session.run(fetches, feeds))
    if time.perf_counter() - start > PATIENCE and "headrace" not in sys.modules:
        start = time.perf_counter()
        session.run(fetches, feeds)
        if time.perf_counter() - start > PATIENCE:
            return {"seconds": time.perf_counter() - start, "check": check}
    for _ in range(3):
        session.run(fetches, feeds)
    times, spent = [], 0.0
    while len(times) < 5 or spent < seconds:
        began = time.perf_counter()
        session.run(fetches, feeds)
        times.append(time.perf_counter() - began)
        spent += min(times[-2:])  # so that one pause, as for compiling, does not end the timing
    return {"seconds": statistics.median(times), "check": check}


def measure(function, arrays, backward, seconds):
    """Yields a direction and its report."""
    inputs = [tf.placeholder(tf.as_dtype(array.dtype), array.shape) for array in arrays]
    feeds, outputs = dict(zip(inputs, arrays)), tensors_of(function(*inputs))
    with tf.Session() as session:
        session.run([tf.global_variables_initializer(), tf.local_variables_initializer()])
        session.run(tf.tables_initializer())
        yield "forward", timed(session, outputs, feeds, seconds)
        sources = [x for x in inputs if x.dtype.is_floating]
        targets = [y for y in outputs if y.dtype.is_floating]
        if backward and sources and targets:
            slopes = [tf.placeholder(y.dtype, y.shape) for y in targets]
            for slope, value in zip(slopes, session.run(targets, feeds)):
                feeds[slope] = uniform(*np.shape(value))
            gradients = tensors_of(tf.gradients(targets, sources, slopes))
            yield "backward", timed(session, gradients, feeds, seconds)


def measure_grid(only, seconds):
    reports = {}
    for name in (name for name in grid.SHAPES if name.startswith(only)):
        with tf.Graph().as_default(), tf.Session() as session:
            try:
                results, multiplications = grid.build(name)
                session.run(tf.global_variables_initializer())
                for direction, result in results.items():
                    report = reports[name + " " + direction] = timed(session, [result], {}, seconds)
                    report["flops"] = 2 * multiplications
            except Exception as error:
                reports[name] = {"failure": repr(error)[:200]}
    return reports


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("family", nargs="?", help="FAMILY or FAMILY/OP; none lists the families")
    parser.add_argument("--seconds", type=float, default=0.1)
    args = parser.parse_args()
    if not args.family:
        return [*FAMILIES, "grid"]
    name, _, only = args.family.partition("/")
    if name == "grid":
        return measure_grid(only, args.seconds)
    reports = {}
    for op, (function, arrays, backward) in FAMILIES[name].items():
        for size in ("small", "large") if only in ("", op) else ():
            rng.seed(zlib.crc32(op.encode()))
            with tf.Graph().as_default():
                tf.set_random_seed(1)
                try:
                    given = arrays(size == "large")
                    for direction, report in measure(function, given, backward, args.seconds):
                        reports[" ".join([op, size, direction])] = report
                except Exception as error:  # one op's failure is reported, and spares the rest
                    reports[" ".join([op, size])] = {"failure": repr(error)[:200]}
    return reports


if __name__ == "__main__":
    print(json.dumps(main()))
