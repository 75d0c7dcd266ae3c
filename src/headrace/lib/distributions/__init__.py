"""Probability distributions."""

from headrace.lib.distributions.base import (
    FULLY_REPARAMETERIZED,
    NOT_REPARAMETERIZED,
    Distribution,
    RegisterKL,
    ReparameterizationType,
    kl_divergence,
)
from headrace.lib.distributions.counts import DirichletMultinomial, Multinomial
from headrace.lib.distributions.discrete import Bernoulli, Categorical
from headrace.lib.distributions.location_scale import Laplace, Normal, StudentT, Uniform
from headrace.lib.distributions.positive import Beta, Dirichlet, Exponential, Gamma

__all__ = [
    "FULLY_REPARAMETERIZED", "NOT_REPARAMETERIZED", "Bernoulli", "Beta", "Categorical", "Dirichlet",
    "DirichletMultinomial", "Distribution", "Exponential", "Gamma", "Laplace", "Multinomial",
    "Normal", "RegisterKL", "ReparameterizationType", "StudentT", "Uniform", "kl_divergence",
]  # fmt: skip
