"""The affine map that hand-written cells borrow, as `core_rnn_cell._linear`."""

from __future__ import annotations

from typing import Any

from headrace.base import nest
from headrace.graph import Tensor
from headrace.lib.variables import get_variable, get_variable_scope, variable_scope
from headrace.lib.variables.initializers import Zeros
from headrace.ops import array, math, nn


class Linear:
    """`concat(args) @ kernel + bias`, with variables of the scope in which it is made."""

    def __init__(
        self,
        args: Any,
        output_size: int,
        build_bias: bool,
        bias_initializer: Any = None,
        kernel_initializer: Any = None,
    ) -> None:
        matrices = [] if args is None else nest.flatten(args)
        if not matrices:
            raise ValueError("`args` must be specified")
        shapes = [matrix.shape for matrix in matrices]
        if any(shape.rank != 2 or shape[1].value is None for shape in shapes):
            raise ValueError(f"linear is expecting 2D arguments of known widths: {shapes}")
        rows, dtype = sum(shape[1].value for shape in shapes), matrices[0].dtype
        with variable_scope(get_variable_scope()) as scope:
            self._weights = get_variable("kernel", [rows, output_size], dtype, kernel_initializer)
            self._biases = None
            if build_bias:
                scope.set_partitioner(None)
                self._biases = get_variable("bias", [output_size], dtype, bias_initializer or Zeros)

    def __call__(self, args: Any) -> Tensor:
        matrices = nest.flatten(args)
        joined = matrices[0] if len(matrices) == 1 else array.concat(matrices, 1)
        product = math.matmul(joined, self._weights)
        return product if self._biases is None else nn.bias_add(product, self._biases)


def linear(
    args: Any,
    output_size: int,
    bias: bool,
    bias_initializer: Any = None,
    kernel_initializer: Any = None,
) -> Tensor:
    """`concat(args) @ kernel + bias`, with variables of the current scope."""
    return Linear(args, output_size, bias, bias_initializer, kernel_initializer)(args)
