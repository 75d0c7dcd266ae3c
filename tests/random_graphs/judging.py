"""Finds the first way in which an outcome differs from the reference's."""

from collections import namedtuple

import numpy as np

from random_graphs.running import Failure

#: `name` is the statement at fault, if one is.
Difference = namedtuple("Difference", "name what")


def first_difference(program, actual, reference):
    return next(_differences(program, actual, reference), None)


def report(program, difference):
    """The difference, under the part of the program that shows it."""
    source = program.needed_for(difference.name) if difference.name else ""
    return f"{source}\n# seed {program.seed}, {difference.name}: {difference.what}"


def _differences(program, actual, reference):
    for name, theirs in reference.tensors.items():
        if name in actual.refused:
            yield Difference(name, f"does not build: {actual.refused[name]}")
        elif actual.tensors[name].dtype != theirs.dtype:
            yield Difference(name, f"dtype {actual.tensors[name].dtype}, not {theirs.dtype}")
        elif _says_less(actual.tensors[name].shape, theirs.shape, reference, name):
            yield Difference(name, f"static shape {actual.tensors[name].shape}, not {theirs.shape}")
    for number, (ours, theirs) in enumerate(zip(actual.runs, reference.runs), 1):
        if isinstance(ours, Failure):
            yield Difference(ours.name, f"run {number} fails: {ours.message}")
            return
        not_finite = set()
        for name in (name for name in program.fetches if name in theirs):
            value, static = program.values[name], actual.tensors[name].shape
            if not _refines(ours[name].shape, static):
                yield Difference(name, f"run {number} has shape {ours[name].shape}, not {static}")
            what = _array_difference(ours[name], theirs[name], _tolerance(program, value, theirs))
            # What follows from an infinity or a NaN depends on the order of the arithmetic.
            is_lost = _is_lost_gradient(program, name, theirs)
            if what and not (is_lost or value.sources & not_finite):
                yield Difference(name, f"run {number} gives {what}")
            if theirs[name].dtype.kind in "fc" and not np.isfinite(theirs[name]).all():
                not_finite.add(name)


def _is_lost_gradient(program, name, theirs):
    """TensorFlow has NaN in some gradients that exist, and leaves some of an empty batch unset."""
    if "tf.gradients" not in program.statements[name]:
        return False
    sources = [theirs[source] for source in program.values[name].sources if source in theirs]
    is_unset = any(not x.size for x in sources) and "depthwise" in program.needed_for(name)
    return is_unset or np.isnan(theirs[name]).any()


def _refines(shape, other):
    if other is None or shape is None:
        return other is None
    return len(shape) == len(other) and all(b in (None, a) for a, b in zip(shape, other))


def _says_less(shape, recorded, reference, name):
    """A static shape that the reference's own values contradict sets no standard."""
    shapes = [run[name].shape for run in reference.runs if name in run]
    return not _refines(shape, recorded) and all(_refines(each, recorded) for each in shapes)


def _tolerance(program, value, arrays):
    """Rounding grows with the largest number that went into a value."""
    error = value.error
    if program.update and value.sources:
        error = max(each.error for each in program.values.values())
    related = [arrays[name] for name in value.sources | {value.name} if name in arrays]
    sizes = [abs(x[np.isfinite(x)]).max(initial=1) for x in related if x.dtype.kind in "fc"]
    return error * float(max(sizes, default=1))


def _array_difference(ours, theirs, tolerance):
    if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
        return f"{ours.dtype}{list(ours.shape)}, not {theirs.dtype}{list(theirs.shape)}"
    if theirs.dtype.kind in "fc":
        with np.errstate(all="ignore"):
            same = np.isclose(ours, theirs, rtol=0, atol=tolerance, equal_nan=True)
    else:
        same = ours == theirs
    wrong = np.flatnonzero(~np.asarray(same))
    if not wrong.size:
        return None
    shown = [array.ravel()[wrong[:4]].tolist() for array in (ours, theirs)]
    return f"{shown[0]}, not {shown[1]} ({wrong.size} of {list(theirs.shape)}, from {wrong[0]})"
