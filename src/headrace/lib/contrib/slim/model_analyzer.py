"""The sizes of a model's tensors and variables."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any


def tensor_description(var: Any) -> str:
    """Such as `(float32_ref 3x4)`."""
    return f"({var.dtype.name} {'x'.join(map(str, var.shape.dims or ()))})"


def _size(tensor: Any) -> int:
    return tensor.shape.num_elements() or 0


def _heading(title: str, print_info: bool) -> None:
    if print_info:
        print(f"---------\n{title}\n---------")


def analyze_ops(graph: Any, print_info: bool = False) -> int:
    """How many elements the outputs of all ops hold, as far as their shapes are known."""
    _heading("Operations: name -> (type shapes) [size]", print_info)
    total = 0
    for op in graph.get_operations():
        total += (size := sum(map(_size, op.outputs)))
        if print_info:
            print(op.name, "\t->", ", ".join(map(tensor_description, op.outputs)), f"[{size}]")
    return total


def analyze_vars(variables: Iterable[Any], print_info: bool = False) -> tuple[int, int]:
    """How many elements, and how many bytes, the variables hold."""
    _heading("Variables: name (type shape) [size]", print_info)
    elements = size_in_bytes = 0
    for var in variables:
        elements += (size := _size(var))
        size_in_bytes += (held := size * var.dtype.size)
        if print_info:
            print(var.name, tensor_description(var), f"[{size}, bytes: {held}]")
    if print_info:
        print(f"Total size of variables: {elements}\nTotal bytes of variables: {size_in_bytes}")
    return elements, size_in_bytes
