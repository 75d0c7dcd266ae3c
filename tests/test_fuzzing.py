"""A quick, seeded share of what `make fuzz` does."""

import random

import pytest
from fuzzing import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_damaged_input_gives_a_result_or_one_of_our_errors(name, tmp_path):
    target, choices = TARGETS[name], random.Random(0)
    seeds = list(target.seeds())
    for _ in range(300):
        data = choices.choice(seeds)
        for _ in range(choices.randint(1, 3)):
            data = target.mutate(data, choices)
        target.run(data, tmp_path)
