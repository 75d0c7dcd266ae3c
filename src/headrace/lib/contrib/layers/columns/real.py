"""contrib's columns of numbers."""

from __future__ import annotations

import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from headrace.base import dtypes
from headrace.base.dtypes import DType
from headrace.base.shapes import TensorShape
from headrace.graph import SparseTensor, Tensor, convert_to_tensor, dims
from headrace.lib.columns import numeric
from headrace.lib.columns.base import DenseColumn, Features
from headrace.lib.contrib.layers.columns.base import ContribColumn
from headrace.ops.io.features import FixedLenFeature


@dataclass(frozen=True)
class RealValuedColumn(ContribColumn, DenseColumn):
    column_name: str
    dimension: int
    default_value: Any
    dtype: DType
    normalizer: numeric.Normalizer

    @property
    def name(self) -> str:
        return self.column_name

    @property
    def normalizer_fn(self) -> numeric.Normalizer:
        return self.normalizer

    @property
    def parse_example_spec(self) -> dict[str, Any]:
        default = self.default_value and list(self.default_value)
        return {self.name: FixedLenFeature([self.dimension], self.dtype, default)}

    @property
    def variable_shape(self) -> TensorShape:
        return TensorShape([self.dimension])

    def transform(self, inputs: Features) -> Tensor:
        return numeric.dense_floats(self.name, inputs, self.normalizer)

    def dense(self, inputs: Features, weight_collections: Any = None, trainable: Any = None) -> Any:
        return inputs.get(self)


class BucketizedColumn(ContribColumn, numeric.BucketizedColumn):
    combiner = "sum"

    @property
    def length(self) -> int:
        return len(self.boundaries) + 1


def real_valued_column(
    column_name: str,
    dimension: int = 1,
    default_value: Any = None,
    dtype: Any = dtypes.float32,
    normalizer: numeric.Normalizer = None,
) -> RealValuedColumn:
    """`dimension` numbers for each example. `default_value` stands in when parsing finds none."""
    if not isinstance(dimension, numbers.Integral):
        raise TypeError(
            f"dimension must be an integer. dimension: {dimension}, column_name: {column_name}"
        )
    if dimension < 1:
        raise ValueError(
            f"dimension must be greater than 0. dimension: {dimension}, column_name: {column_name}"
        )
    numeric.check_number_type(dtype := dtypes.as_dtype(dtype), column_name)
    default = numeric.checked_default(default_value, (int(dimension),), dtype, column_name)
    return RealValuedColumn(column_name, int(dimension), default, dtype, normalizer)


def bucketized_column(source_column: Any, boundaries: Sequence[float]) -> BucketizedColumn:
    """The bucket of each number. A bucket includes its lower boundary."""
    if not isinstance(source_column, RealValuedColumn):
        raise TypeError(
            f"source_column must be an instance of _RealValuedColumn. Given: {source_column}"
        )
    # Boundaries that repeat, as quantiles do, count once.
    distinct = boundaries and [
        b for i, b in enumerate(boundaries) if not i or b != boundaries[i - 1]
    ]
    return BucketizedColumn(source_column, numeric.checked_boundaries(distinct, source_column.name))


def infer_real_valued_columns(features: Any) -> list[RealValuedColumn]:
    """A column for each dense feature of a dict, or one named "" for a lone tensor."""
    columns = []
    for name, feature in (features if isinstance(features, Mapping) else {"": features}).items():
        if isinstance(feature, SparseTensor):
            raise ValueError(
                f"SparseTensor is not supported for auto detection. Give {name!r} a column."
            )
        feature = convert_to_tensor(feature)
        size = None if feature.dims is None else dims.product(feature.dims[1:])
        if size is None:
            raise ValueError(f"The size of the feature {name!r} is not known: {feature.shape}.")
        columns.append(real_valued_column(name, size, dtype=feature.dtype.base_dtype))
    return columns
