"""Lookup tables at run time. `headrace.lib.lookup` has the classes that programs use."""
