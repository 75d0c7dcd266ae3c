"""Prints this machine's peak in float32 GFLOP/s: multiply-adds on registers alone, on all cores."""

import time

import numpy as np
from headrace.native import functions, memory, pool
from headrace.native.kernels import kernel
from headrace.native.translator import unrolled

SUMS, ROUNDS = 12, 1 << 22


@kernel
def multiply(start, stop, numbers) -> None:
    lanes = functions.lanes(np.float32)
    factor = numbers.load(0, lanes)
    sums = memory.Registers([numbers.load(n, lanes) for n in unrolled(SUMS)])
    for _ in range((stop - start) * ROUNDS):
        for n in unrolled(SUMS):
            sums[n] = functions.multiply_add(factor, factor, sums[n])
    for n in unrolled(SUMS):
        numbers.store(n, sums[n])


def seconds():
    start = time.perf_counter()
    pool.spread(multiply, pool.thread_count(), 1 << 40, np.zeros(64, np.float32))
    return time.perf_counter() - start


flops = 2 * SUMS * ROUNDS * functions.lanes(np.float32) * pool.thread_count()
print(f"{flops / min(seconds() for _ in range(100)) / 1e9:.0f} GFLOP/s")
