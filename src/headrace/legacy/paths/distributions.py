"""Probability distributions and linear operators."""

_ALL = "headrace.tf.contrib.distributions"
_CORE = {
    "bernoulli": "Bernoulli",
    "beta": "Beta",
    "categorical": "Categorical",
    "dirichlet": "Dirichlet",
    "dirichlet_multinomial": "DirichletMultinomial",
    "distribution": "Distribution Reparam* *_REPARAMETERIZED",
    "exponential": "Exponential",
    "gamma": "Gamma",
    "kullback_leibler": "RegisterKL kl_divergence",
    "laplace": "Laplace",
    "multinomial": "Multinomial",
    "normal": "Normal",
    "student_t": "StudentT",
    "uniform": "Uniform",
}
_CONTRIB = {
    **_CORE,  # where they were before TensorFlow 1.2
    "independent": "Independent",
    "logistic": "Logistic",
    "mixture": "Mixture",
    "mixture_same_family": "MixtureSameFamily",
    "mvn_diag": "MultivariateNormalDiag",
    "mvn_full_covariance": "MultivariateNormalFullCovariance",
    "mvn_tril": "MultivariateNormalTriL",
    "onehot_categorical": "OneHotCategorical",
    "poisson": "Poisson",
    "relaxed_bernoulli": "RelaxedBernoulli",
    "relaxed_onehot_categorical": "*RelaxedOneHotCategorical",
}
_OPERATORS = "headrace.lib.linear_operators"
_LINEAR_OPERATOR = "tensorflow.python.ops.linalg.linear_operator"

PATHS = {
    **{f"tensorflow.python.ops.distributions.{m}": f"{_ALL}:{names}" for m, names in _CORE.items()},
    **{
        f"tensorflow.contrib.distributions.python.ops.{module}": f"{_ALL}:{names}"
        for module, names in _CONTRIB.items()
    },
    "tensorflow.contrib.distributions.python.ops.mvn_linear_operator": (
        "headrace.lib.distributions.multivariate:MultivariateNormalLinearOperator"
    ),
    "tensorflow.python.ops.distributions.special_math": (
        "headrace.lib.distributions.standard_normal:ndtr ndtri log_ndtr"
    ),
    _LINEAR_OPERATOR: f"{_OPERATORS}:LinearOperator",
    f"{_LINEAR_OPERATOR}_diag": f"{_OPERATORS}:LinearOperatorDiag",
    f"{_LINEAR_OPERATOR}_full_matrix": f"{_OPERATORS}:LinearOperatorFullMatrix",
    f"{_LINEAR_OPERATOR}_lower_triangular": f"{_OPERATORS}:LinearOperatorLowerTriangular",
}
