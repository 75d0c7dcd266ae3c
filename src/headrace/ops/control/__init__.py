"""Branches and loops."""

from headrace.ops.control import branching, history, lists, loops
from headrace.ops.control.branching import case, cond, smart_cond, smart_constant_value, switch_case
from headrace.ops.control.loops import while_loop
from headrace.ops.control.mapping import foldl, foldr, map_fn, scan
from headrace.ops.control.tensor_array import TensorArray, TensorArraySpec
