"""Functions of tensors: `Defun`, `tf.function`, and the ops that call one."""

from headrace.ops.functions.calls import For, Gradient, If, While, partitioned_call, remote_call
from headrace.ops.functions.defun import (
    DefinedFunction,
    Defun,
    OverloadedFunction,
    get_extra_args,
    get_extra_inputs,
    get_extra_vars,
)
from headrace.ops.functions.traced import function
