"""Each workload of `make gpu-check` is the same model in TensorFlow as in JAX."""

import sys
from pathlib import Path

import jax
import pytest

sys.path.append(str(Path(__file__).parents[1]))

from bench.gpu.models import REDUCED
from bench.gpu.sides import Pair


@pytest.mark.parametrize("name", REDUCED)
def test_both_sides_learn_the_same(name):
    assert Pair(REDUCED[name]).disagreements() == []


def test_another_activation_is_noticed(monkeypatch):
    monkeypatch.setattr(jax.nn, "relu", jax.nn.leaky_relu)
    assert Pair(REDUCED["recommender"]).disagreements()
