"""Judges an observation by TensorFlow's."""

import numpy as np

from oracle.observe import observe

# (rtol, atol) by dtype. Python's own numbers have usually been through float32.
TOLERANCES = {
    "bfloat16": (2e-2, 2e-2),
    "float16": (5e-3, 5e-3),
    **dict.fromkeys(["float32", "complex64", "float", "complex"], (3e-5, 1e-5)),
    **dict.fromkeys(["float64", "complex128"], (1e-9, 1e-11)),
}


def check(tf, case, expected, other_forms=True):
    """Runs a case, and raises AssertionError with every way in which it is unlike `expected`.

    Without `other_forms`, only the graph that runs is built.
    """
    __tracebackhide__ = True
    forms = {form for facts in expected.values() for form in facts.get("static", ())}
    forms = sorted(forms) if other_forms else [case.fed_as]
    actual = observe(tf, case, forms)
    unbuilt = actual.pop("_unbuilt", {})
    problems = [f"does not build with {form!r} inputs: {unbuilt[form]!r}" for form in unbuilt]
    problems += _differences(case, actual, expected, [f for f in forms if f not in unbuilt])
    if problems:
        cause = next(iter(unbuilt.values()), actual.get("error", {}).get("_error"))
        heading = f"{case.name} differs from TensorFlow:"
        raise AssertionError("\n  ".join([heading, *problems])) from cause


def _differences(case, actual, expected, forms):
    if case.raises:
        ours, theirs = actual["error"], expected["error"]
        if theirs["class"] not in ours["_bases"] or ours["stage"] != theirs["stage"]:
            template = "{class} (stage: {stage})"
            yield _unlike("error", template.format(**ours), template.format(**theirs))
        return
    for label in {**expected, **actual}:
        ours, theirs = (side.get(label, {"kind": "absent"}) for side in (actual, expected))
        if _kind(ours) != _kind(theirs):
            yield _unlike(f"{label} kind", _kind(ours), _kind(theirs))
            continue
        for key in ("dtype", "name"):
            if ours.get(key) != theirs.get(key):
                yield _unlike(f"{label} {key}", ours.get(key), theirs.get(key))
        for form in forms:
            if form in theirs.get("static", ()):
                yield from _static_differences(label, form, ours, theirs)
        if "plain" in theirs:
            yield from _value_differences(case, label, ours["plain"], theirs["plain"])
        for index, pair in enumerate(zip(ours.get("runs", ()), theirs.get("runs", ()))):
            where = f"{label} in run {index + 1}" if case.runs > 1 else label
            yield from _value_differences(case, where, *pair)


def _kind(facts):
    return "a plain value" if "plain" in facts else facts.get("kind", "Tensor")


def _unlike(what, ours, theirs):
    return f"{what}: {ours}, but TensorFlow has {theirs}"


def _refines(shape, other):
    """Whether `shape` says everything that `other` does."""
    if other is None or shape is None:
        return other is None
    return len(shape) == len(other) and all(b in (None, a) for a, b in zip(shape, other))


def _static_differences(label, form, ours, theirs):
    what = f"{label} static shape with {form!r} inputs"
    shape, recorded = ours["static"].get(form), theirs["static"][form]
    if not _refines(shape, recorded):
        yield _unlike(what, shape, recorded)
    elif shape != recorded:
        for value in theirs["runs"]:
            if not _refines(value["shape"], shape):
                yield f"{what}: {shape}, but the value has shape {value['shape']}"
                return


def _value_differences(case, label, ours, theirs):
    if type(ours) is not type(theirs):
        yield _unlike(label, repr(ours), repr(theirs))
    elif isinstance(theirs, list) and len(ours) == len(theirs):
        for index, pair in enumerate(zip(ours, theirs)):
            yield from _value_differences(case, f"{label}[{index}]", *pair)
    elif isinstance(theirs, dict) and "array" in ours and "array" in theirs:
        yield from _array_differences(case, label, ours, theirs)
    elif isinstance(theirs, dict) and "dict" in ours and "dict" in theirs:
        ours, theirs = ours["dict"], theirs["dict"]
        if list(ours) != list(theirs):
            yield _unlike(f"{label} keys", list(ours), list(theirs))
        for key in theirs:
            if key in ours:
                yield from _value_differences(case, f"{label}.{key}", ours[key], theirs[key])
    elif ours != theirs:
        yield _unlike(label, repr(ours), repr(theirs))


def _array_differences(case, label, ours, theirs):
    dtype, shape = theirs["array"], theirs["shape"]
    if (ours["array"], ours["shape"]) != (dtype, shape):
        yield _unlike(f"{label} value", f"{ours['array']}{ours['shape']}", f"{dtype}{shape}")
        return
    if ours.get("data") == theirs.get("data"):
        return
    if dtype not in TOLERANCES:
        yield _unlike(f"{label} value", ours["data"], theirs["data"])
        return
    rtol, atol = TOLERANCES[dtype]
    rtol, atol = rtol if case.rtol is None else case.rtol, atol if case.atol is None else case.atol
    a, b = (np.array([float(x) for x in side["data"]]) for side in (ours, theirs))
    if "complex" in dtype:
        a, b = a.view(complex), b.view(complex)
    with np.errstate(all="ignore"):
        wrong = np.flatnonzero(~np.isclose(a, b, rtol=rtol, atol=atol, equal_nan=True))
    if wrong.size:
        shown = wrong[:6]
        what = f"{label} value ({wrong.size} of {a.size} wrong), at flat {shown.tolist()}"
        yield _unlike(what, a[shown].tolist(), b[shown].tolist())
