"""Lets a long compiled loop ask the host, every so many passes, whether its run is still wanted."""

from __future__ import annotations

import itertools
import weakref

import jax
import numpy as np

from headrace.base import errors
from headrace.graph.kernels import Array
from headrace.runtime.state.run import Run

#: A loop asks if it should take longer than this many seconds, in a run with a timeout or without.
PATIENCE = {True: 0.05, False: 2.0}
#: About how many seconds lie between two questions.
INTERVAL = 0.02

_numbers = itertools.count()
_watches: weakref.WeakValueDictionary[int, Watch] = weakref.WeakValueDictionary()


class Watch:
    """One call of a program that asks. The program is given `number`."""

    def __init__(self, run: Run) -> None:
        self._run, self.number = run, np.int32(next(_numbers) % 2**31)
        #: Why the loop was told to stop, if it was.
        self.reason: errors.OpError | None = None
        _watches[int(self.number)] = self

    def stop(self) -> None:
        self.reason = errors.CancelledError.of("The run was interrupted.")

    def is_wanted(self) -> bool:
        try:
            self._run.check_alive()
        except errors.OpError as error:
            self.reason = error.with_traceback(None)
        return self.reason is None


def is_wanted(number: Array, index: Array) -> Array:
    """Traces the question. `index` is the loop's, which keeps the question inside it."""
    answer = jax.ShapeDtypeStruct((), np.bool_)
    return jax.pure_callback(_answer, answer, number, index, vmap_method="sequential")


def _answer(number: Array, index: Array) -> np.bool_:
    watch = _watches.get(int(number))
    return np.bool_(watch is not None and watch.is_wanted())
