"""The standard normal's distribution function, its logarithm and its inverse."""

from __future__ import annotations

from typing import Any

import numpy as np

from headrace.graph import Tensor, convert_to_tensor, name_scope
from headrace.ops import array, math
from headrace.ops.basics import stop_gradient

HALF_LOG_TWO_PI = float(0.5 * np.log(2 * np.pi))


def ndtr(x: Any, name: str = "ndtr") -> Tensor:
    with name_scope(name, values=[x]):
        return 0.5 * math.erfc(convert_to_tensor(x) * -(0.5**0.5))


def log_ndtr(x: Any, *, name: str = "log_ndtr") -> Tensor:
    """Accurate far into both tails. Each form sees only arguments for which it is finite."""
    with name_scope(name, values=[x]):
        x = convert_to_tensor(x)
        edge = -20.0 if x.dtype.size == 8 else -10.0
        far = math.minimum(x, edge)
        r = 1 / math.square(far)
        series = math.log1p(-r * (1 - 3 * r * (1 - 5 * r * (1 - 7 * r))))
        tail = series - 0.5 / r - math.log(-far) - HALF_LOG_TWO_PI
        smaller = ndtr(array.where_v2(x > 0, -x, math.maximum(x, edge)))
        safe = array.where_v2(x > 0, array.ones_like(x), smaller)
        return array.where_v2(
            x > 0, math.log1p(-smaller), array.where_v2(x < edge, tail, math.log(safe))
        )


def ndtri(p: Any, name: str = "ndtri") -> Tensor:
    """By Newton's method on `log_ndtr`, which is concave, from a bound below the root."""
    with name_scope(name, values=[p]):
        p = convert_to_tensor(p)
        smaller = array.where_v2(p > 0.5, 1 - p, p)
        is_end = math.equal(smaller, 0)
        target = math.log(array.where_v2(is_end, array.ones_like(p) / 2, smaller))
        x = -math.sqrt(-2 * target)
        for _ in range(6):
            x = stop_gradient(x)  # at the root, the last step has the gradient of the inverse
            found = log_ndtr(x)
            x -= (found - target) * math.exp(found + 0.5 * math.square(x) + HALF_LOG_TWO_PI)
        x = array.where_v2(is_end, convert_to_tensor(-np.inf, p.dtype), x)
        return array.where_v2(p > 0.5, -x, x)
