"""Random ops. They are counter-based, so every executor draws the same bits."""

from headrace.ops.random.candidates import (
    all_candidate_sampler,
    compute_accidental_hits,
    fixed_unigram_candidate_sampler,
    learned_unigram_candidate_sampler,
    log_uniform_candidate_sampler,
    uniform_candidate_sampler,
)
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
