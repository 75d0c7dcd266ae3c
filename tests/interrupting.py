"""Does something at each point in turn of a call, as a signal or another thread could."""

import contextlib
import gc
import itertools
import os
import signal
import sys

import headrace

_SOURCE = os.path.dirname(headrace.__file__)


class Interrupt(KeyboardInterrupt):
    """Not pytest's own, should one escape."""


def interrupt(*_):
    raise Interrupt


def send_signal():
    signal.raise_signal(signal.SIGTERM)


@contextlib.contextmanager
def handling(handler):
    before = signal.signal(signal.SIGTERM, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def at_each_point(call, action, watched=(_SOURCE,)):
    """Runs `call` again and again, with `action()` one line, call or return later each time.

    After each, it yields whether `call` was interrupted. A place counts the first three times that
    it is passed, which is enough to come between the ops of a step.
    """
    for number in itertools.count():
        passes, left = {}, [number]

        def trace(frame, event, argument, passes=passes, left=left):
            if left[0] < 0 or not frame.f_code.co_filename.startswith(watched):
                return None
            place = frame.f_code, frame.f_lineno, event
            passes[place] = passes.get(place, 0) + 1
            if passes[place] <= 3 or "state.py" in frame.f_code.co_filename:
                left[0] -= 1
                if left[0] < 0:
                    action()
            return trace

        was_interrupted = False
        gc.disable()  # or the lines of finalizers would count
        sys.settrace(trace)
        try:
            call()
        except Interrupt:
            was_interrupted = True
        finally:
            sys.settrace(None)
            gc.enable()
        yield was_interrupted
        if left[0] >= 0:
            assert number > 20, "the call was not traced"
            return
