"""Random ops. They are counter-based, so both executors draw the same bits."""

from headrace.ops.random.distributions import (
    categorical,
    multinomial,
    random_normal,
    random_uniform,
    stateless_categorical,
    stateless_multinomial,
    stateless_normal,
    stateless_truncated_normal,
    stateless_uniform,
    truncated_normal,
)
from headrace.ops.random.gamma_poisson import random_gamma, random_poisson
from headrace.ops.random.seeds import get_seed, set_random_seed
from headrace.ops.random.selection import random_crop, random_shuffle

__all__ = [
    "categorical", "get_seed", "multinomial", "random_crop", "random_gamma", "random_normal",
    "random_poisson", "random_shuffle", "random_uniform", "set_random_seed",
    "stateless_categorical", "stateless_multinomial", "stateless_normal",
    "stateless_truncated_normal", "stateless_uniform", "truncated_normal",
]  # fmt: skip
