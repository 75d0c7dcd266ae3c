"""The part of `make compare` that needs no TensorFlow."""

import pytest
from random_graphs import generate
from random_graphs.judging import first_difference, report
from random_graphs.running import execute, execute_saved

from headrace import tf


@pytest.mark.parametrize("seed", range(100))
def test_the_executors_agree_and_an_export_keeps_the_results(seed, monkeypatch):
    program = generate(seed)
    monkeypatch.setenv("HEADRACE_EXECUTOR", "numpy")
    reference = execute(tf, program)
    assert reference.runs[0]
    outcomes = [execute_saved(tf, program, reference, reference)]
    if seed % 4 == 0:
        monkeypatch.setenv("HEADRACE_EXECUTOR", "xla")
        outcomes.append(execute(tf, program, reference))
    for outcome in outcomes:
        difference = first_difference(program, outcome, reference)
        assert not difference, report(program, difference)
