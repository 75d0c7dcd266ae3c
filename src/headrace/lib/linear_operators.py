"""Batches of matrices that know their structure, and so multiply and solve cheaply."""

from __future__ import annotations

from typing import Any

from headrace.base.dtypes import DType
from headrace.base.shapes import TensorShape
from headrace.graph import Tensor, convert_to_tensor, name_scope
from headrace.lib.module import Module
from headrace.ops import array, linalg, math


def with_common_batch(*matrices: Any) -> list[Tensor]:
    """The matrices, with all but their last two axes broadcast together."""
    first, second = tensors = [convert_to_tensor(x) for x in matrices]
    if first.shape[:-2].is_fully_defined() and first.shape[:-2] == second.shape[:-2]:
        return tensors
    return [
        x + array.zeros_like(other[..., :1, :1]) for x, other in ((first, second), (second, first))
    ]


class LinearOperator(Module):
    """A subclass gives `_shape`, `_shape_tensor` and `_matmul`. The `is_*` hints are unchecked."""

    def __init__(
        self,
        dtype: DType,
        graph_parents: Any = None,
        is_non_singular: bool | None = None,
        is_self_adjoint: bool | None = None,
        is_positive_definite: bool | None = None,
        is_square: bool | None = None,
        name: str | None = None,
    ) -> None:
        if is_positive_definite and is_non_singular is False:
            raise ValueError("A positive definite matrix is always non-singular.")
        self.dtype, self.graph_parents = dtype, list(graph_parents or ())
        self.is_non_singular = is_positive_definite or is_non_singular
        self.is_self_adjoint, self.is_positive_definite = is_self_adjoint, is_positive_definite
        self._is_square = self.is_non_singular or is_self_adjoint or is_square
        self._name = name or type(self).__name__

    def _shape(self) -> TensorShape:
        raise NotImplementedError(f"{type(self).__name__} must define _shape.")

    def _shape_tensor(self) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} must define _shape_tensor.")

    def _matmul(self, x: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        return math.matmul(self._to_dense(), x, adjoint_a=adjoint, adjoint_b=adjoint_arg)

    def _to_dense(self) -> Tensor:
        shape = self._shape_tensor()
        return self._matmul(linalg.eye(shape[-1], batch_shape=shape[:-2], dtype=self.dtype))

    def _solve(self, rhs: Tensor, adjoint: bool) -> Tensor:
        matrix, rhs = with_common_batch(self._to_dense(), rhs)
        return linalg.matrix_solve(matrix, rhs, adjoint=adjoint)

    def _diag_part(self) -> Tensor:
        return linalg.matrix_diag_part(self._to_dense())

    def _determinant(self) -> Tensor:
        return linalg.matrix_determinant(self._to_dense())

    def _log_abs_determinant(self) -> Tensor:
        return linalg.slogdet(self._to_dense())[1]

    def _named(self, name: str) -> Any:
        return name_scope(f"{self.name}/{name}")

    shape = property(lambda self: self._shape())
    batch_shape = property(lambda self: self.shape[:-2])
    tensor_rank = property(lambda self: self.shape.rank)
    domain_dimension = property(lambda self: self.shape[-1])
    range_dimension = property(lambda self: self.shape[-2])

    @property
    def is_square(self) -> bool | None:
        if self._is_square is None and self.shape[-2:].is_fully_defined():
            return self.domain_dimension.value == self.range_dimension.value
        return self._is_square

    def shape_tensor(self, name: str = "shape_tensor") -> Tensor:
        with self._named(name):
            return self._shape_tensor()

    def batch_shape_tensor(self, name: str = "batch_shape_tensor") -> Tensor:
        return self.shape_tensor(name)[:-2]

    def domain_dimension_tensor(self, name: str = "domain_dimension_tensor") -> Tensor:
        return self.shape_tensor(name)[-1]

    def range_dimension_tensor(self, name: str = "range_dimension_tensor") -> Tensor:
        return self.shape_tensor(name)[-2]

    def to_dense(self, name: str = "to_dense") -> Tensor:
        with self._named(name):
            return self._to_dense()

    def matmul(
        self, x: Any, adjoint: bool = False, adjoint_arg: bool = False, name: str = "matmul"
    ) -> Tensor:
        with self._named(name):
            return self._matmul(convert_to_tensor(x, self.dtype), adjoint, adjoint_arg)

    def matvec(self, x: Any, adjoint: bool = False, name: str = "matvec") -> Tensor:
        column = array.expand_dims(convert_to_tensor(x, self.dtype), -1)
        return array.squeeze(self.matmul(column, adjoint, name=name), -1)

    def solve(
        self, rhs: Any, adjoint: bool = False, adjoint_arg: bool = False, name: str = "solve"
    ) -> Tensor:
        with self._named(name):
            rhs = convert_to_tensor(rhs, self.dtype)
            return self._solve(linalg.adjoint(rhs) if adjoint_arg else rhs, adjoint)

    def solvevec(self, rhs: Any, adjoint: bool = False, name: str = "solve") -> Tensor:
        column = array.expand_dims(convert_to_tensor(rhs, self.dtype), -1)
        return array.squeeze(self.solve(column, adjoint, name=name), -1)

    def diag_part(self, name: str = "diag_part") -> Tensor:
        with self._named(name):
            return self._diag_part()

    def trace(self, name: str = "trace") -> Tensor:
        with self._named(name):
            return math.reduce_sum(self._diag_part(), -1)

    def determinant(self, name: str = "det") -> Tensor:
        with self._named(name):
            return self._determinant()

    def log_abs_determinant(self, name: str = "log_abs_det") -> Tensor:
        with self._named(name):
            return self._log_abs_determinant()

    def add_to_tensor(self, x: Any, name: str = "add_to_tensor") -> Tensor:
        with self._named(name):
            return self._to_dense() + x


class LinearOperatorFullMatrix(LinearOperator):
    """Any matrix."""

    def __init__(
        self,
        matrix: Any,
        is_non_singular: bool | None = None,
        is_self_adjoint: bool | None = None,
        is_positive_definite: bool | None = None,
        is_square: bool | None = None,
        name: str = "LinearOperatorFullMatrix",
    ) -> None:
        self._matrix = matrix = convert_to_tensor(matrix, name="matrix")
        if matrix.shape.rank in (0, 1):
            raise ValueError(f"The argument must have at least 2 dimensions.  Found: {matrix}")
        hints = is_non_singular, is_self_adjoint, is_positive_definite, is_square
        super().__init__(matrix.dtype.base_dtype, [matrix], *hints, name)

    def _shape(self) -> TensorShape:
        return self._matrix.shape

    def _shape_tensor(self) -> Tensor:
        return array.shape(self._matrix)

    def _to_dense(self) -> Tensor:
        return self._matrix


class LinearOperatorLowerTriangular(LinearOperatorFullMatrix):
    """The lower triangle of a square matrix. What lies above the diagonal is ignored."""

    def __init__(
        self,
        tril: Any,
        is_non_singular: bool | None = None,
        is_self_adjoint: bool | None = None,
        is_positive_definite: bool | None = None,
        is_square: bool | None = None,
        name: str = "LinearOperatorLowerTriangular",
    ) -> None:
        if is_square is False:
            raise ValueError("Only square lower triangular operators supported.")
        super().__init__(tril, is_non_singular, is_self_adjoint, is_positive_definite, True, name)

    def _to_dense(self) -> Tensor:
        return linalg.matrix_band_part(self._matrix, -1, 0)

    def _solve(self, rhs: Tensor, adjoint: bool) -> Tensor:
        matrix, rhs = with_common_batch(self._to_dense(), rhs)
        return linalg.matrix_triangular_solve(matrix, rhs, adjoint=adjoint)

    def _determinant(self) -> Tensor:
        return math.reduce_prod(self._diag_part(), -1)

    def _log_abs_determinant(self) -> Tensor:
        return math.reduce_sum(math.log(math.abs(self._diag_part())), -1)


class LinearOperatorDiag(LinearOperator):
    """A diagonal matrix, given by its diagonal."""

    def __init__(
        self,
        diag: Any,
        is_non_singular: bool | None = None,
        is_self_adjoint: bool | None = None,
        is_positive_definite: bool | None = None,
        is_square: bool | None = None,
        name: str = "LinearOperatorDiag",
    ) -> None:
        self.diag = diag = convert_to_tensor(diag, name="diag")
        if diag.shape.rank == 0:
            raise ValueError(f"Argument diag must have at least 1 dimension.  Found: {diag}")
        if is_square is False:
            raise ValueError("Only square diagonal operators currently supported.")
        hints = is_non_singular, is_self_adjoint or not diag.dtype.is_complex, is_positive_definite
        super().__init__(diag.dtype.base_dtype, [diag], *hints, True, name)

    def _shape(self) -> TensorShape:
        return self.diag.shape.concatenate(self.diag.shape[-1:])

    def _shape_tensor(self) -> Tensor:
        shape = array.shape(self.diag)
        return array.concat([shape, shape[-1:]], 0)

    def _column(self, adjoint: bool) -> Tensor:
        return array.expand_dims(math.conj(self.diag) if adjoint else self.diag, -1)

    def _matmul(self, x: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        return self._column(adjoint) * (linalg.adjoint(x) if adjoint_arg else x)

    def _solve(self, rhs: Tensor, adjoint: bool) -> Tensor:
        return rhs / self._column(adjoint)

    def _to_dense(self) -> Tensor:
        return linalg.matrix_diag(self.diag)

    def _diag_part(self) -> Tensor:
        return self.diag

    def _determinant(self) -> Tensor:
        return math.reduce_prod(self.diag, -1)

    def _log_abs_determinant(self) -> Tensor:
        return math.reduce_sum(math.log(math.abs(self.diag)), -1)
