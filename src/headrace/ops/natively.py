"""Giving a kernel a form in generated code, for the executors on the host."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from headrace.graph import Namespace, lowerable
from headrace.native import demand

#: The dtypes that generated code computes with.
NUMBERS = frozenset(map(np.dtype, ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8"]))


def in_pieces(plain: lowerable, form: Callable[..., Any]) -> None:
    """`natively`, inside generated code alone: elsewhere the form would not repay compiling."""

    @plain.on("native")
    def fused(xp: Namespace, first: Any, *others: Any, **attrs: Any) -> Any:
        result = form(xp.asarray(first), *others, **attrs)
        return NotImplemented if result is None else result


def natively(
    plain: lowerable, fuses: bool = False
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Registers a form of `plain` that takes no `xp`, and whose first argument is an array.

    It is passed over for other dtypes than `NUMBERS`, and until the process has work enough. It
    gives None for bad input, on which the plain form then reports. One that `fuses` uses a
    `Launcher`, and so runs inside a piece of generated code too.
    """

    def register(form: Callable[..., Any]) -> Callable[..., Any]:
        @plain.on("numpy")
        @functools.wraps(form)
        def lowering(xp: Namespace, first: np.ndarray, *others: Any, **attrs: Any) -> Any:
            if first.dtype not in NUMBERS or not (
                demand.is_met
                or demand.add(sum(x.size for x in (first, *others) if type(x) is np.ndarray))
            ):
                return NotImplemented
            result = form(first, *others, **attrs)
            return NotImplemented if result is None else result

        if fuses:
            in_pieces(plain, form)
        return form

    return register
