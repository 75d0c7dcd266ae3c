"""`tf.contrib.distributions`."""

from headrace.distributions import *
from headrace.distributions.composed import Independent, Mixture, MixtureSameFamily
from headrace.distributions.counts import Poisson
from headrace.distributions.discrete import OneHotCategorical
from headrace.distributions.location_scale import Logistic
from headrace.distributions.multivariate import (
    MultivariateNormalDiag,
    MultivariateNormalFullCovariance,
    MultivariateNormalTriL,
)
from headrace.distributions.relaxed import (
    ExpRelaxedOneHotCategorical,
    RelaxedBernoulli,
    RelaxedOneHotCategorical,
)
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
