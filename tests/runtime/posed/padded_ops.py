"""Op cases and random graphs, padded with rubbish, give what they give unpadded.

A sample is run. HEADRACE_ALL_PADDED=1 runs every case, and more graphs, in a quarter of an hour.
"""

import os

import padding
import pytest
from oracle import cases, recordings
from oracle.compare import check
from random_graphs import generate
from random_graphs.executors import footings, on_executor
from random_graphs.judging import first_difference, report
from random_graphs.known import AMONG_EXECUTORS

from headrace import tf

IS_ALL = bool(os.environ.get("HEADRACE_ALL_PADDED"))
FED = [
    pytest.param(family, case, id=f"{family}/{name}")
    for family in cases.families()
    for name, case in cases.load(family).items()
    if any(max(x.shape, default=0) > 1 for x in case.inputs)
]


@pytest.mark.parametrize(("family", "case"), FED if IS_ALL else FED[7::24])
def test_case(gpu, monkeypatch, family, case):
    padding.force(monkeypatch, axes=(0, 1, 2))
    check(tf, case, recordings.read(family)[case.name], other_forms=False)


@pytest.mark.parametrize("seed", range(1000, 1200 if IS_ALL else 1008))
def test_random_graph(gpu, monkeypatch, seed):
    program = generate(seed)
    reference, footing = on_executor("numpy", program), footings(program)
    with monkeypatch.context() as patches:
        padding.force(patches, axes=(0, 1, 2))
        outcome = on_executor("xla", program, reference)
    difference = first_difference(program, outcome, reference, footing, AMONG_EXECUTORS, set())
    assert not difference, report(program, difference)


def test_forcing_does_pad(gpu, monkeypatch):
    outcomes = padding.force(monkeypatch, axes=(0,))
    x = tf.placeholder(tf.float32, [None])
    assert tf.Session().run(tf.reduce_mean(x), {x: [1, 2, 6]}) == 3 and outcomes == ["padded"]
