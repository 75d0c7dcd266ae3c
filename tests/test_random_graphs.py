"""The part of `make compare` that needs no TensorFlow."""

from pathlib import Path

import pytest
from random_graphs import generate
from random_graphs.executors import EXECUTORS, footings, on_executor
from random_graphs.judging import first_difference, report
from random_graphs.known import AMONG_EXECUTORS, FROM_TENSORFLOW
from random_graphs.running import execute_saved

from headrace import tf


@pytest.mark.parametrize("seed", range(60))
def test_the_executors_agree_and_an_export_keeps_the_results(seed, monkeypatch):
    monkeypatch.setenv("HEADRACE_EXECUTOR", "numpy")
    program = generate(seed)
    reference, footing = on_executor(EXECUTORS[0], program), footings(program)
    assert reference.runs[0]
    compiling = {0: ["xla"], 1: ["turning hot"]}.get(seed % 4, [])
    outcomes = [on_executor(name, program, reference) for name in ["native", *compiling]]
    for outcome in [*outcomes, execute_saved(tf, program, reference, reference)]:
        difference = first_difference(program, outcome, reference, footing, AMONG_EXECUTORS, set())
        assert not difference, report(program, difference)


def test_the_docs_list_every_difference_that_is_excused():
    listed = " ".join((Path(__file__).parents[1] / "docs/differences.md").read_text().split())
    assert [cause.words for cause in FROM_TENSORFLOW if cause.words not in listed] == []
