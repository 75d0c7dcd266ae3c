"""Functions of tensors: `Defun`, and the ops that call one."""

from headrace.ops.functions.calls import For, Gradient, If, While, partitioned_call
from headrace.ops.functions.defun import (
    DefinedFunction,
    Defun,
    OverloadedFunction,
    get_extra_args,
    get_extra_inputs,
    get_extra_vars,
)

__all__ = [
    "DefinedFunction", "Defun", "For", "Gradient", "If", "OverloadedFunction", "While",
    "get_extra_args", "get_extra_inputs", "get_extra_vars", "partitioned_call",
]  # fmt: skip
