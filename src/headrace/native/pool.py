"""The threads that share the work of generated code.

A job is cut into parts. Each thread takes its own, and then any that are left, so the caller never
waits for a thread that has not begun. An idle one offers its core to others for a moment, in case
another job follows, and then sleeps. A caller that finds the pool in use works alone, part by
part, until it is free.

A caller that has threads of its own, as XLA does, may send those as guests. The pool's then stay
asleep, or the two sets would take cores from each other.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
import struct
import threading
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from headrace.base import arithmetic
from headrace.native import compiler, memory
from headrace.native.kernels import BYTES_OFFSET, Entry, address_of, kernel
from headrace.native.memory import external
from headrace.native.translator import routine

THREADS_VARIABLE = "HEADRACE_THREADS"
#: Work is counted in about the time to add a number to another in memory. Less is not shared.
WORTH_SHARING = 1 << 15
#: From Python it takes longer to hand work over.
WORTH_SPREADING = 2 * WORTH_SHARING
_PATIENCE = 150_000  # nanoseconds
_PARTS = 4  # for each thread

# The words of the pool's state. Those that different threads change have cache lines to themselves.
_THREADS, _TASK, _ARGUMENTS, _COUNT, _SIZE, _HELPERS = range(6)
_IN_USE, _JOB, _INSIDE, _RESULT, _GUESTS, _VISIT, _OWN = range(16, 128, 16)
# And each thread's own.
_NEXT, _END, _ASLEEP, _LOCK = range(4)
_STRIDE = 16
_ALONE, _SHARED = struct.Struct("4q").pack, struct.Struct("10q").pack
_starting = threading.Lock()


@routine
def now() -> Any:
    moment = memory.stack(2, np.int64)
    external("clock_gettime", np.int32, np.int32(time.CLOCK_MONOTONIC), moment)
    return moment[0] * 10**9 + moment[1]


@routine
def _work(state: Any, me: Any) -> None:
    threads, size = state[_HELPERS] + 1, state[_SIZE]
    for turn in range(threads):
        own = state[_OWN + (me + turn) % threads * _STRIDE :]
        while own.observed(_NEXT) < own[_END]:
            first = own.atomically("add", _NEXT, size)
            if first < own[_END]:
                words = memory.at(state[_ARGUMENTS], np.int64)
                result = memory.invoke(state[_TASK], words, first, min(first + size, own[_END]))
                if result:
                    state.atomically("xchg", _RESULT, result)


def _serve(function: Any) -> None:
    words = memory.arguments()
    _help(memory.at(words[0], np.int64), words[1])


@routine
def _join(state: Any, me: Any, job: Any) -> Any:
    """Whether the job was still open, and had a place for this thread."""
    state.atomically("add", _INSIDE, 1)
    is_wanted = state.observed(_JOB) == job and me <= state[_HELPERS]
    if is_wanted:
        _work(state, me)
    state.atomically("add", _INSIDE, -1)
    return is_wanted


@routine
def _help(state: Any, me: Any) -> None:
    """`_JOB` is odd while a job is open."""
    own, done, since = state[_OWN + me * _STRIDE :], 0, now()
    while True:
        job = state.observed(_JOB)
        if job & 1 and job != done:
            if _join(state, me, job):
                since = now()
            done = job
        elif now() - since < _PATIENCE:
            external("sched_yield", np.int32)
        else:
            own.atomically("xchg", _ASLEEP, 1)
            external("PyThread_acquire_lock", np.int32, own[_LOCK], np.int32(1))
            since = now()


@routine
def _wanted(state: Any, work: Any) -> Any:
    return min(state[_THREADS], work // (WORTH_SHARING // 2))


@routine
def invite(state: Any, work: Any, send: Any) -> None:
    """`send(ticket)` has another thread call `visit` with that, and gives whether one will."""
    for me in range(1, _wanted(state, work) if work >= WORTH_SHARING else 0):
        state.atomically("add", _GUESTS, 1)
        if not send(state.observed(_VISIT) * state[_THREADS] + me):
            state.atomically("add", _GUESTS, -1)


@routine
def visit(state: Any, ticket: Any) -> None:
    """Helps until the guests are dismissed, or there has been no job for a moment."""
    number, me = divmod(ticket, state[_THREADS])
    done, since = 0, now()
    while state.observed(_VISIT) == number and now() - since < _PATIENCE:
        job = state.observed(_JOB)
        if job & 1 and job != done:
            if _join(state, me, job):
                since = now()
            done = job
        else:
            external("sched_yield", np.int32)
    state.atomically("add", _GUESTS, -1)


@routine
def dismiss(state: Any) -> None:
    state.atomically("add", _VISIT, 1)


@kernel
def _share(state: Any, task: Any, words: Any, count: Any, work: Any) -> Any:
    given = memory.at(words, np.int64)
    threads = min(count, _wanted(state, work))
    if threads < 2:
        return memory.invoke(task, given, 0, count)
    parts = threads * min(_PARTS, max(1, work // (threads * WORTH_SHARING)))
    size, done = (count + parts - 1) // parts, 0
    while state.atomically("xchg", _IN_USE, 1):
        failure = memory.invoke(task, given, done, min(done + size, count))
        done += size
        if failure or done >= count:
            return failure
    state[_TASK], state[_ARGUMENTS], state[_HELPERS], state[_RESULT] = task, words, threads - 1, 0
    state[_SIZE], left = size, count - done
    for me in range(threads):
        own = state[_OWN + me * _STRIDE :]
        own[_NEXT], own[_END] = done + left * me // threads, done + left * (me + 1) // threads
    state.atomically("add", _JOB, 1)
    for me in range(1, 0 if state.observed(_GUESTS) else threads):
        other = state[_OWN + me * _STRIDE :]
        if other.observed(_ASLEEP) and other.atomically("xchg", _ASLEEP, 0):
            external("PyThread_release_lock", None, other[_LOCK])
    _work(state, 0)
    state.atomically("add", _JOB, 1)
    since = now()
    while state.observed(_INSIDE):
        if now() - since < 4 * _PATIENCE:
            external("sched_yield", np.int32)
        else:
            external("usleep", np.int32, np.int32(50))
    result = state[_RESULT]
    state.atomically("xchg", _IN_USE, 0)
    return result


@functools.cache
def thread_count() -> int:
    if asked := os.environ.get(THREADS_VARIABLE):
        if not asked.isdecimal() or not int(asked):
            raise ValueError(f"{THREADS_VARIABLE} is {asked!r}; set it to a number of threads.")
        return int(asked)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _python(name: str, result: Any, *given: int) -> Any:
    return ctypes.PYFUNCTYPE(result, *[ctypes.c_int64] * len(given))((name, ctypes.pythonapi))(
        *given
    )


class _Pool:
    def __init__(self) -> None:
        self.threads = thread_count() if os.name == "posix" else 1
        # Its threads outlive the interpreter, so this memory is not Python's.
        size = _OWN + (self.threads + 1) * _STRIDE
        place = _python("PyMem_RawCalloc", ctypes.c_int64, size, 8)
        self._state = np.ctypeslib.as_array((ctypes.c_int64 * size).from_address(place))
        self.state = address_of(self._state)
        self.address = _share.address([self._state.dtype, int, int, int, int])
        self._start()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._start)

    def _start(self) -> None:
        state, serve = self._state, compiler.compiled(_serve)
        state[:] = 0
        state[_THREADS] = self.threads
        for me in range(1, self.threads):
            own = state[_OWN + me * _STRIDE :]
            own[_LOCK] = lock = _python("PyThread_allocate_lock", ctypes.c_int64)
            _python("PyThread_acquire_lock", ctypes.c_int, lock, 1)
            own[8:10] = self.state, me
            # A new thread treats denormals as the one that starts it does.
            start = arithmetic.flushing(_python)
            start("PyThread_start_new_thread", ctypes.c_long, serve, address_of(own[8:]))


_only_pool = functools.cache(_Pool)


@functools.cache
def _the_pool() -> _Pool:
    with _starting:
        return _only_pool()


def shared(task: Any, words: Any, count: Any, work: Any, pool: Any) -> Any:
    """In generated code: `task(words, start, stop)` for all of `range(count)`.

    `pool` points to the two words of `handle()`. It gives what any part gave, other than zero.
    """
    return memory.invoke_with(pool[0], pool[1], 0, task, words, count, work)


@functools.cache
def handle() -> np.ndarray:
    pool = _the_pool()
    return np.array([pool.address, pool.state])


class _Thread(threading.local):
    is_alone = False


_thread = _Thread()


@contextlib.contextmanager
def alone() -> Iterator[None]:
    """`spread` keeps this thread's work to itself, since the other cores have their own."""
    before, _thread.is_alone = _thread.is_alone, True
    try:
        yield
    finally:
        _thread.is_alone = before


@kernel
def _flushing(start: Any, stop: Any, save: Any, load: Any, environment: Any, task: Any) -> Any:
    """The words go on with the task's. From Python, this would take longer than many tasks do."""
    before = memory.stack(4, np.int64)
    if save:
        memory.call_at(save, before)
        memory.call_at(load, memory.at(environment, np.int64))
    result = memory.invoke(task, memory.arguments()[4:], start, stop)
    if save:
        memory.call_at(load, before)
    return result


@functools.cache
def _flushing_entry() -> Any:
    return Entry(_flushing.address([int] * 4))


def spread(task: kernel, count: int, work: int, *arguments: Any, **options: Any) -> int:
    """`task(start, stop, *arguments)` for all of `range(count)`, with denormals as zero.

    It gives what any part gave, other than zero.
    """
    address, _, words = task.bound(arguments, options)
    return run(address, words, count, work)


def run_part(address: int, words: bytes, start: int, stop: int) -> int:
    """In this thread."""
    return _flushing_entry()(_ALONE(*arithmetic.ADDRESSES, address) + words, start, stop)


def run(address: int, words: bytes, count: int, work: int) -> int:
    """`spread`, for a task whose arguments are packed."""
    if work < WORTH_SPREADING or count < 2 or _thread.is_alone:
        return run_part(address, words, 0, count)
    pool = _the_pool()
    job = pool.address, pool.state, 0, address, id(words) + BYTES_OFFSET, count, work
    return _flushing_entry()(_SHARED(*arithmetic.ADDRESSES, *job), 0, 0)
