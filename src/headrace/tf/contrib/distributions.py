"""`tf.contrib.distributions`."""

from headrace.lib.distributions import *
from headrace.lib.distributions.composed import Independent, Mixture, MixtureSameFamily
from headrace.lib.distributions.counts import Poisson
from headrace.lib.distributions.discrete import OneHotCategorical
from headrace.lib.distributions.location_scale import Logistic
from headrace.lib.distributions.multivariate import (
    MultivariateNormalDiag,
    MultivariateNormalFullCovariance,
    MultivariateNormalTriL,
)
from headrace.lib.distributions.relaxed import (
    ExpRelaxedOneHotCategorical,
    RelaxedBernoulli,
    RelaxedOneHotCategorical,
)
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
