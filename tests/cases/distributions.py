"""Probability distributions and linear operators."""

import numpy as np
from oracle import case, floats, freeform, positive

CLOSE = {"atol": 2e-5, "rtol": 1e-4, "names": False, "order": 0}
TAILS = "prob cdf log_cdf survival_function log_survival_function"
MOMENTS = "mean variance stddev"
FRACTIONS = [[0.2, 0.3, 0.5], [0.6, 0.3, 0.1]]
COUNTS = [[1.0, 0.0, 3.0], [2.0, 1.0, 1.0]]
FAMILIES = {}


def family(name, make, value, statistics, methods="prob", kl=False, draws=False):
    """`make` gets parameters of shapes [2, 3] and [3]. `draws` says that seeded samples agree."""
    FAMILIES[name] = make, statistics

    @case(name, positive(2, 3), positive(3), **CLOSE)
    def _(tf, a, b):
        kind = getattr(tf.contrib.distributions, name)
        d = make(kind, a, b, tf)
        results = {method: getattr(d, method)() for method in statistics.split()}
        results.update({method: getattr(d, method)(value) for method in methods.split()})
        if kl:
            results["kl"] = tf.distributions.kl_divergence(d, make(kind, a[::-1], b * 2, tf))
        sample = d.sample([2, 1], seed=3)
        results["sample"] = sample if draws else tf.zeros_like(sample)
        return results, d.log_prob(value), d.batch_shape_tensor(), d.event_shape_tensor()


def pair(kind, a, b, tf):
    return kind(a, b)


def gaussian(tf, a, b):
    return tf.distributions.Normal(a, b)


ALL = MOMENTS + " entropy mode"
family("Normal", pair, [-30.0, 0.5, 9.0], ALL, TAILS, kl=True, draws=True)
family("Laplace", pair, [-3.0, 0.5, 9.0], ALL, TAILS, draws=True)
family("Logistic", pair, [-3.0, 0.5, 9.0], ALL, TAILS, draws=True)
family("StudentT", lambda k, a, b, tf: k(a + 8, b, 0.5), [0.0, 0.5, 2.0], ALL, "prob cdf")
family(
    "Uniform",
    lambda k, a, b, tf: k(-a, b),
    [-1.0, 0.5, 9.0],
    MOMENTS + " entropy",
    "cdf",
    draws=True,
)
family("Gamma", pair, [0.1, 0.5, 3.0], ALL, "prob cdf", kl=True)
family("Exponential", lambda k, a, b, tf: k(a), 0.4, MOMENTS, TAILS, kl=True, draws=True)
family(
    "Beta",
    lambda k, a, b, tf: k(*[tf.reshape(x, [2, 3]) for x in (a, a + b)]),
    FRACTIONS,
    ALL,
    "prob cdf",
    kl=True,
)
family("Dirichlet", lambda k, a, b, tf: k(a[0] + b), FRACTIONS, ALL + " covariance", kl=True)
family("Bernoulli", lambda k, a, b, tf: k(a - b), [1, 0, 1], ALL, kl=True, draws=True)
family("Categorical", lambda k, a, b, tf: k(a), [2, 1], "entropy mode", "prob cdf", True, True)
family(
    "OneHotCategorical", lambda k, a, b, tf: k(a), np.eye(3)[:2], "entropy mode covariance", kl=True
)
family("Multinomial", lambda k, a, b, tf: k(4.0, a), COUNTS, MOMENTS + " covariance")
family("DirichletMultinomial", lambda k, a, b, tf: k(4.0, a), COUNTS, MOMENTS + " covariance")
family("Poisson", lambda k, a, b, tf: k(a), COUNTS, MOMENTS + " mode", "prob cdf")
family("MultivariateNormalDiag", pair, FRACTIONS, ALL, kl=True, draws=True)
family(
    "MultivariateNormalTriL",
    lambda k, a, b, tf: k(b, a[:, None] * b[:, None]),
    FRACTIONS,
    ALL + " covariance",
    kl=True,
)
family(
    "MultivariateNormalFullCovariance", lambda k, a, b, tf: k(a, tf.diag(b) + 0.2), COUNTS, MOMENTS
)
family("RelaxedBernoulli", lambda k, a, b, tf: k(0.5, a), FRACTIONS, "")
family("RelaxedOneHotCategorical", lambda k, a, b, tf: k(0.5, a), FRACTIONS, "", draws=True)
family(
    "Independent", lambda k, a, b, tf: k(gaussian(tf, a, b), 1), COUNTS, ALL, kl=True, draws=True
)
family(
    "MixtureSameFamily",
    lambda k, a, b, tf: k(tf.distributions.Categorical(b), gaussian(tf, a, b)),
    [0.5, 2.0],
    MOMENTS,
)
family(
    "Mixture",
    lambda k, a, b, tf: k(
        tf.distributions.Categorical(tf.transpose(a)), [gaussian(tf, b, 1.0), gaussian(tf, -b, b)]
    ),
    [0.5, 2.0, 1.0],
    MOMENTS,
)


@freeform("samples_have_the_moments", positive(2, 3), positive(3))
def _(tf, a, b):
    errors = {}
    for name, (make, statistics) in FAMILIES.items():
        if "stddev" in statistics:
            d = make(getattr(tf.contrib.distributions, name), tf.constant(a), tf.constant(b), tf)
            z = (tf.cast(d.sample(2000, seed=1), tf.float32) - d.mean()) / d.stddev()
            errors[name] = tf.reduce_mean(z), tf.reduce_mean(z * z) - 1
    with tf.Session() as session:
        errors = session.run(errors)
    return [name for name, (mean, spread) in errors.items() if abs(mean) > 0.1 or abs(spread) > 0.2]


@case("gradients", floats(3), positive(3), names=False, rtol=1e-4, atol=1e-4)
def _(tf, a, b):
    normal, classes = gaussian(tf, a, b), tf.distributions.Categorical(a)
    quantiles = normal.quantile([1e-6, 0.4, 0.99])
    return normal.sample(seed=1), normal.log_cdf(-b), quantiles, classes.entropy(), classes.prob(1)


case(
    "validated",
    lambda tf, x: tf.distributions.Normal(0.0, x, validate_args=True).mean(),
    [-1.0],
    raises=True,
)


@case("operators", positive(2, 3, 3), floats(3, 2), **CLOSE)
def _(tf, matrix, x):
    operators = [
        tf.linalg.LinearOperatorLowerTriangular(matrix),
        tf.linalg.LinearOperatorFullMatrix(matrix + 4 * tf.eye(3)),
        tf.linalg.LinearOperatorDiag(matrix[0]),
    ]
    methods = ["to_dense", "determinant", "log_abs_determinant", "trace", "shape_tensor"]
    return [
        [op.matmul(x, adjoint=True), op.solve(x), *(getattr(op, method)() for method in methods)]
        for op in operators
    ]
