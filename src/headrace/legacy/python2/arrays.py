"""NumPy's functions that meant something else under Python 2."""

from typing import Any

import numpy as np

from headrace.legacy.python2.runtime import divide as _classic_divide

_divide_objects = np.frompyfunc(_classic_divide, 2, 1)


def _ufunc_for(operands: tuple[Any, ...], dtype: Any) -> Any:
    kinds = {np.asarray(operand).dtype.kind for operand in operands}
    if dtype is not None:
        kinds = {np.dtype(dtype).kind}
    if "O" in kinds:
        return _divide_objects
    return np.floor_divide if kinds <= set("biu") else np.true_divide


class _Divide:
    """`np.divide`, which rounded integers down whatever `__future__` said."""

    __name__ = "divide"

    def __call__(self, *operands: Any, **options: Any) -> Any:
        return _ufunc_for(operands[:2], options.get("dtype"))(*operands, **options)

    def outer(self, *operands: Any, **options: Any) -> Any:
        return _ufunc_for(operands, options.get("dtype")).outer(*operands, **options)

    def reduce(self, array: Any, *args: Any, **options: Any) -> Any:
        return _ufunc_for((array,), options.get("dtype")).reduce(array, *args, **options)

    def accumulate(self, array: Any, *args: Any, **options: Any) -> Any:
        return _ufunc_for((array,), options.get("dtype")).accumulate(array, *args, **options)

    def at(self, array: Any, indices: Any, divisor: Any) -> None:
        _ufunc_for((array, divisor), None).at(array, indices, divisor)


divide = _Divide()


def masked_divide(left: Any, right: Any, *args: Any, **options: Any) -> Any:
    floors = _ufunc_for((left, right), options.get("dtype")) is np.floor_divide
    return (np.ma.floor_divide if floors else np.ma.divide)(left, right, *args, **options)
