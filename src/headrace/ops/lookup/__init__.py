"""Lookup tables at run time. `headrace.lookup` has the classes that programs use."""
