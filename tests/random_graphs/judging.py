"""Finds the first way in which an outcome differs from the reference's."""

import re
from collections import namedtuple

import numpy as np

from random_graphs.known import EMPTY, HUGE, NON_FINITE, cause_of
from random_graphs.program import TAME
from random_graphs.running import Failure

#: `name` is the statement at fault, if one is. `oddities` says what unusual values went into it.
Difference = namedtuple("Difference", "name what run oddities")
Difference.__new__.__defaults__ = (None, ())


#: A result may be off by this many times what nudging the feeds does to it.
_SLACK = 4
_GUARD = re.compile(r"\b1e-?\d")
_SUMS = re.compile("matmul|gradients|linalg|conv|einsum|tensordot")


class Footing:
    """Every value of one run, and then of the same run with its feeds nudged."""

    def __init__(self, values, *nudged):
        self.values, self._nudged = values, nudged

    def oddities(self, program, name):
        sources = program.values[name].sources if name in program.values else program.values
        arrays = [self.values[source] for source in sources if source in self.values]
        inexact = [_wide(x) for x in arrays if x.dtype.kind in "fc"]
        found = {NON_FINITE for x in inexact if not np.isfinite(x).all()}
        found |= {HUGE for x in inexact if np.any(abs(x) > 1e15)}
        return found | {EMPTY for x in arrays if not x.size}

    def movement(self, name):
        """By element. It is infinite where nudging changes a shape, or what is a number."""
        array, movement = self.values.get(name), 0.0
        for other in (run.get(name) for run in self._nudged):
            if array is None or other is None or other.shape != array.shape:
                return np.inf
            with np.errstate(all="ignore"):
                moved = abs(_wide(other) - _wide(array)) if array.dtype.kind in "fc" else np.inf
                is_same = (other == array) | ((other != other) & (array != array))
            movement = np.maximum(
                movement, np.where(is_same, 0, np.where(moved < 1e300, moved, np.inf))
            )
        return movement

    def is_chaotic(self, name):
        """Whether rounding decides much of some element, as it does of the sine of 1e30."""
        array = self.values.get(name)
        size = (
            np.nan_to_num(abs(_wide(array)))
            if array is not None and array.dtype.kind in "fc"
            else 0
        )
        return np.any(self.movement(name) > 0.02 * np.maximum(size, 1))


def _wide(array):
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def first_difference(program, actual, reference, footings, causes, excuses):
    """The first that has none of `causes`. The words of those that were met go into `excuses`."""
    excused = set()
    for difference in _differences(program, actual, reference, footings):
        sources = (
            program.values[difference.name].sources if difference.name in program.values else ()
        )
        if any((name, difference.run) in excused for name in sources):
            continue
        cause = cause_of(program, difference, causes)
        if cause is None:
            return difference
        excused.add((difference.name, difference.run))
        excuses.add(cause.words)
    return None


def report(program, difference):
    """The difference, under the part of the program that shows it."""
    source = program.needed_for(difference.name) if difference.name else ""
    return f"{source}\n# seed {program.seed}, {difference.name}: {difference.what}"


def _differences(program, actual, reference, footings):
    for name, theirs in reference.tensors.items():
        if actual.refused.get(name) == "":  # it needs one that was refused
            continue
        if name in actual.refused:
            ran = "" if any(name in run for run in reference.runs) else ", and never ran"
            yield Difference(name, f"does not build{ran}: {actual.refused[name]}")
        elif actual.tensors[name].dtype != theirs.dtype:
            yield Difference(name, f"dtype {actual.tensors[name].dtype}, not {theirs.dtype}")
        elif _says_less(actual.tensors[name].shape, theirs.shape, reference, name):
            yield Difference(name, f"static shape {actual.tensors[name].shape}, not {theirs.shape}")
    if actual.refused.keys() - reference.refused.keys():
        return
    runs = zip(actual.runs, reference.runs, footings, program.feeds())
    for number, (ours, theirs, footing, feed) in enumerate(runs, 1):
        if isinstance(ours, Failure):
            what = f"run {number} fails: {ours.message}"
            yield Difference(ours.name, what, number, footing.oddities(program, ours.name))
            return
        for name in (name for name in program.fetches if name in theirs):
            value, static = program.values[name], actual.tensors[name].shape
            if not _refines(ours[name].shape, static):
                yield Difference(name, f"run {number} has shape {ours[name].shape}, not {static}")
            tolerance = _tolerance(program, value, footing, feed.kind)
            what = _array_difference(ours[name], theirs[name], tolerance)
            if what:
                what = f"run {number} ({feed.kind}) gives {what}"
                yield Difference(name, what, number, footing.oddities(program, name))


def _refines(shape, other):
    if other is None or shape is None:
        return other is None
    return len(shape) == len(other) and all(b in (None, a) for a, b in zip(shape, other))


def _says_less(shape, recorded, reference, name):
    """A static shape that the reference's own values contradict sets no standard."""
    shapes = [run[name].shape for run in reference.runs if name in run]
    return not _refines(shape, recorded) and all(_refines(each, recorded) for each in shapes)


def _tolerance(program, value, footing, kind):
    """None if the bits must be the same. Rounding grows with the numbers that went into a value."""
    rounded = [name for name in value.sources if not program.values[name].exact]
    if value.exact and not rounded:
        return None
    # Elsewhere nudging would only break ties, and excuse what they decide.
    is_delicate = kind != TAME or _GUARD.search(program.needed_for(value.name))
    if is_delicate and any(map(footing.is_chaotic, rounded)):
        return np.inf
    error = value.error
    if program.update and value.sources:
        error = max(each.error for each in program.values.values())
    related = [footing.values.get(name) for name in value.sources | {value.name}]
    related = [abs(_wide(x)) for x in related if x is not None and x.dtype.kind in "fc"]
    # A huge number would excuse anything, so nudging shows which elements it bears on.
    # Not so batch norm's scale, which magnifies the rounding of a constant channel's mean.
    limit = np.inf if kind == TAME or "batch_norm" in program.needed_for(value.name) else 1e3
    size = max([x[x < limit].max(initial=1) for x in related], default=1)
    if value.error and _SUMS.search(
        program.needed_for(value.name)
    ):  # any term may bear on any element
        own = footing.values.get(value.name)
        own = own if own is not None and own.dtype.kind in "fc" else np.zeros(0)
        size = max(size, abs(_wide(own[np.isfinite(own)])).max(initial=1))
    return error * size + (_SLACK * footing.movement(value.name) if is_delicate else 0)


def _array_difference(ours, theirs, tolerance):
    if np.all(tolerance == np.inf) and np.ndim(tolerance) == 0:
        return None
    if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
        return f"{ours.dtype}{list(ours.shape)}, not {theirs.dtype}{list(theirs.shape)}"
    same = (ours == theirs) | ((ours != ours) & (theirs != theirs))
    if theirs.dtype.kind in "fc":
        facts = np.finfo(theirs.dtype)
        with np.errstate(all="ignore"):
            error = abs(_wide(ours) - _wide(theirs))
            same |= np.maximum(abs(ours), abs(theirs)) < facts.tiny  # a denormal counts as zero
            if tolerance is not None:
                same |= error <= tolerance + 64 * facts.eps * np.nan_to_num(
                    abs(_wide(theirs)), posinf=0
                )
                # Whether a sum of infinities is one, or is NaN, depends on its order.
                same |= ~np.isfinite(ours) & ~np.isfinite(theirs)
    if tolerance is not None:
        same = same | (tolerance == np.inf)
    wrong = np.flatnonzero(~np.asarray(same))
    if not wrong.size:
        return None
    shown = [array.ravel()[wrong[:4]].tolist() for array in (ours, theirs)]
    return f"{shown[0]}, not {shown[1]} ({wrong.size} of {list(theirs.shape)}, from {wrong[0]})"
