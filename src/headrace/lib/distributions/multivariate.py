"""Gaussian vectors: `loc + scale @ standard_normal`."""

from __future__ import annotations

from typing import Any

from headrace.graph import Tensor
from headrace.lib.distributions.base import Distribution, RegisterKL, as_parameters, checked
from headrace.lib.distributions.standard_normal import HALF_LOG_TWO_PI
from headrace.lib.linear_operators import (
    LinearOperator,
    LinearOperatorDiag,
    LinearOperatorLowerTriangular,
)
from headrace.ops import array, debugging, linalg, math, random


def _given(*values: Any) -> list[Any]:
    """`as_parameters`, with None left as it is."""
    tensors = iter(as_parameters(*(x for x in values if x is not None)))
    return [x if x is None else next(tensors) for x in values]


def _unit_diagonal(loc: Tensor | None) -> Tensor:
    if loc is None:
        raise ValueError("Cannot infer `event_shape` unless `loc` or a scale is specified.")
    return array.ones([array.size_along(loc, -1)], loc.dtype)


class MultivariateNormalLinearOperator(Distribution):
    """The Gaussian whose scale is any `LinearOperator`."""

    _parameter_rank = 1

    def __init__(
        self,
        loc: Any = None,
        scale: Any = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "MultivariateNormalLinearOperator",
    ) -> None:
        if scale is None:
            raise ValueError("Missing required `scale` parameter.")
        self._declare_affine(dict(locals()), _given(scale.diag_part(), loc)[1], scale)

    def _declare_affine(self, given: dict[str, Any], loc: Any, scale: LinearOperator) -> None:
        self.loc, self.scale = loc, scale
        diagonal = scale.diag_part()
        self._shift = array.zeros_like(diagonal) if loc is None else loc
        self._shift = checked(
            self._shift, lambda _: debugging.assert_positive(abs(diagonal)), given["validate_args"]
        )
        self._declare(given, self._shift, diagonal)

    def _size(self) -> Tensor:
        return math.cast(self.event_shape_tensor()[0], self.dtype)

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        standard = random.random_normal(self._draws_shape(n), dtype=self.dtype, seed=seed)
        return self.scale.matvec(standard) + self._shift

    def _distance(self, x: Tensor) -> Tensor:
        return math.reduce_sum(math.square(self.scale.solvevec(self._spread(x) - self._shift)), -1)

    def _log_prob(self, x: Tensor) -> Tensor:
        scaling = self.scale.log_abs_determinant() + self._size() * HALF_LOG_TWO_PI
        return -0.5 * self._distance(x) - scaling

    def _entropy(self) -> Tensor:
        each = self.scale.log_abs_determinant() + self._size() * (0.5 + HALF_LOG_TWO_PI)
        return each + array.zeros_like(self._mean()[..., 0])

    def _mean(self) -> Tensor:
        return self._spread(self._shift)

    def _mode(self) -> Tensor:
        return self._mean()

    def _variance(self) -> Tensor:
        if isinstance(self.scale, LinearOperatorDiag):
            return math.square(self.scale.diag)
        return math.reduce_sum(math.square(self.scale.to_dense()), -1)

    def _covariance(self) -> Tensor:
        return self.scale.matmul(self.scale.to_dense(), adjoint_arg=True)


@RegisterKL(MultivariateNormalLinearOperator, MultivariateNormalLinearOperator)
def _between_gaussians(a: Any, b: Any, name: str | None = None) -> Tensor:
    if isinstance(a.scale, LinearOperatorDiag) and isinstance(b.scale, LinearOperatorDiag):
        spread = math.reduce_sum(math.square(a.scale.diag / b.scale.diag), -1)
    else:
        spread = math.reduce_sum(math.square(b.scale.solve(a.scale.to_dense())), [-2, -1])
    volumes = b.scale.log_abs_determinant() - a.scale.log_abs_determinant()
    return volumes + 0.5 * (spread + b._distance(a.mean()) - a._size())


class MultivariateNormalDiag(MultivariateNormalLinearOperator):
    """Independent parts, with standard deviations `scale_diag + scale_identity_multiplier`."""

    def __init__(
        self,
        loc: Any = None,
        scale_diag: Any = None,
        scale_identity_multiplier: Any = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "MultivariateNormalDiag",
    ) -> None:
        given = dict(locals())
        loc, diagonal, multiplier = _given(loc, scale_diag, scale_identity_multiplier)
        if multiplier is not None:
            multiplier = array.expand_dims(multiplier, -1)
            diagonal = (
                _unit_diagonal(loc) * multiplier if diagonal is None else diagonal + multiplier
            )
        diagonal = _unit_diagonal(loc) if diagonal is None else diagonal
        self._declare_affine(given, loc, LinearOperatorDiag(diagonal))


class MultivariateNormalTriL(MultivariateNormalLinearOperator):
    """The Gaussian whose covariance has the Cholesky factor `scale_tril`."""

    def __init__(
        self,
        loc: Any = None,
        scale_tril: Any = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "MultivariateNormalTriL",
    ) -> None:
        self._declare_factored(dict(locals()), *_given(loc, scale_tril))

    def _declare_factored(self, given: dict[str, Any], loc: Any, factor: Any) -> None:
        if factor is None:
            self._declare_affine(given, loc, LinearOperatorDiag(_unit_diagonal(loc)))
        else:
            self._declare_affine(given, loc, LinearOperatorLowerTriangular(factor))


class MultivariateNormalFullCovariance(MultivariateNormalTriL):
    """The Gaussian with a given covariance."""

    def __init__(
        self,
        loc: Any = None,
        covariance_matrix: Any = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "MultivariateNormalFullCovariance",
    ) -> None:
        def is_symmetric(x: Tensor) -> Any:
            return debugging.assert_near(x, linalg.adjoint(x), message="Matrix was not symmetric")

        given = dict(locals())
        loc, matrix = _given(loc, covariance_matrix)
        if matrix is not None:
            matrix = linalg.cholesky(checked(matrix, is_symmetric, validate_args))
        self._declare_factored(given, loc, matrix)
