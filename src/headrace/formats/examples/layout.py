"""What a program says that its records hold."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from headrace.base import dtypes
from headrace.base.dtypes import DType
from headrace.native import texts
from headrace.native.numbering import Numbering

#: The kinds of a `Feature` message, by their field numbers.
ABSENT, BYTES, FLOAT, INT64 = range(4)
KIND_OF_DTYPE = {dtypes.string: BYTES, dtypes.float32: FLOAT, dtypes.int64: INT64}
#: A feature's values are any number, one block, any number of blocks, or a block at each step.
SPARSE, FIXED, BLOCKS, STEPS = range(4)
#: The words of a row of `Layout.table`.
SLOT, KIND, FORM, SIZE, IS_LIST, IS_OPTIONAL = range(WIDTH := 6)


class Feature(NamedTuple):
    """It is sparse if it has no shape. A first size of None takes any number of blocks."""

    key: bytes
    dtype: DType
    shape: tuple[Any, ...] | None = None
    #: Whether it is a feature list, and then whether a record may lack it.
    is_list: bool = False
    is_optional: bool = True

    @property
    def form(self) -> int:
        if self.shape is None:
            return SPARSE
        return STEPS if self.is_list else BLOCKS if self.shape[:1] == (None,) else FIXED

    @property
    def block(self) -> tuple[int, ...]:
        return (self.shape or ())[self.form == BLOCKS :]


class Layout:
    """Features, in the form in which the kernels read them."""

    def __init__(self, features: Sequence[Feature], of_sequences: bool = False) -> None:
        self.features, self.of_sequences = features, of_sequences
        self.keys = Numbering(object)
        numbers = self.keys.add(texts.boxed(*(feature.key for feature in features)))
        rows = [
            (2 * number + f.is_list, KIND_OF_DTYPE[f.dtype], f.form, math.prod(f.block), *f[-2:])
            for number, f in zip(numbers, features, strict=True)
        ]
        self.table = np.array(rows, np.int64).reshape(len(rows), WIDTH)
        self.is_fixed = [feature.form == FIXED for feature in features]
        #: What each feature's result is made from, worked out once.
        self.plans = [
            (f.form, f.dtype.numpy, f.block, math.prod(f.block), f.is_list) for f in features
        ]
