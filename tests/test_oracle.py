"""Every case of tests/cases, under each executor, against TensorFlow's recorded results."""

import contextlib

import pytest
from guarded import guarding_programs
from oracle import cases, recordings
from oracle.compare import check

from headrace import tf


def _collect():
    for family in cases.families():
        try:
            declared, recorded = cases.load(family), recordings.read(family)
        except Exception as error:  # a broken family must not stop the others from being collected
            yield pytest.param(family, error, None, id=f"{family}/")
            continue
        for name, case in declared.items():
            yield pytest.param(family, case, recorded.get(name), id=f"{family}/{name}")


@pytest.fixture(params=["numpy", "native", "xla"])
def executor(request, monkeypatch):
    monkeypatch.setenv("HEADRACE_EXECUTOR", request.param)
    # The programs that XLA calls work in its memory, which cannot be guarded.
    with contextlib.nullcontext() if request.param == "xla" else guarding_programs():
        yield request.param


@pytest.mark.parametrize(("family", "case", "expected"), list(_collect()))
def test_case(family, case, expected, executor):
    if isinstance(case, Exception):
        raise case
    if expected is None:
        pytest.fail(f"{case.name} has no recording. Run: {recordings.command(family)}")
    # Static shapes do not depend on the executor, so one of them checks the forms that never run.
    check(tf, case, expected, other_forms=executor == "numpy")
