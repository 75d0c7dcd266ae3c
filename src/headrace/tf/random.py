"""`tf.random`."""

from headrace.ops.random import (
    all_candidate_sampler,
    categorical,
    fixed_unigram_candidate_sampler,
    get_seed,
    learned_unigram_candidate_sampler,
    log_uniform_candidate_sampler,
    multinomial,
    set_random_seed,
    stateless_categorical,
    stateless_multinomial,
    stateless_normal,
    stateless_truncated_normal,
    stateless_uniform,
    truncated_normal,
    uniform_candidate_sampler,
)
from headrace.ops.random import random_gamma as gamma
from headrace.ops.random import random_normal as normal
from headrace.ops.random import random_poisson as poisson
from headrace.ops.random import random_shuffle as shuffle
from headrace.ops.random import random_uniform as uniform
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
