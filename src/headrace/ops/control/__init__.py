"""Branches and loops."""

from headrace.ops.control.branching import case, cond, smart_cond, smart_constant_value, switch_case

__all__ = ["case", "cond", "smart_cond", "smart_constant_value", "switch_case"]
