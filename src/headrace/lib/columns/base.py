"""What a feature column is, and the features that columns read."""

from __future__ import annotations

import abc
import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from headrace.base import dtypes
from headrace.base.shapes import TensorShape
from headrace.graph import SparseTensor, Tensor
from headrace.graph.sparse import convert_to_tensor_or_sparse_tensor
from headrace.lib.columns.bags import Bags, Listed
from headrace.ops import array, math, sparse

# Programs call, and define in their own columns, TensorFlow's names for these.
_SPELLINGS = {
    "transform": "_transform_feature",
    "dense": "_get_dense_tensor",
    "sparse": "_get_sparse_tensors",
    "sequence": "_get_sequence_dense_tensor",
    "parse_example_spec": "_parse_example_spec",
    "variable_shape": "_variable_shape",
    "num_buckets": "_num_buckets",
    "scope_name": "_var_scope_name",
}


class IdWeightPair(NamedTuple):
    id_tensor: SparseTensor
    weight_tensor: SparseTensor | None


class TensorSequenceLengthPair(NamedTuple):
    dense_tensor: Tensor
    sequence_length: Tensor


class FeatureColumn(abc.ABC):
    """A description of how raw features become a model's input. It holds no tensors."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for names in _SPELLINGS.items():
            for name, other in (names, names[::-1]):
                if name in vars(cls) and other not in vars(cls):
                    setattr(cls, other, vars(cls)[name])

    @property
    @abc.abstractmethod
    def name(self) -> str: ...

    @property
    @abc.abstractmethod
    def parse_example_spec(self) -> dict[str, Any]:
        """How to parse the features that it reads."""

    @abc.abstractmethod
    def transform(self, inputs: Features) -> Any:
        """Its features, transformed. Ask `inputs.get(column)`, which does this once."""

    @property
    def scope_name(self) -> str:
        """The scope of its variables."""
        return self.name


class DenseColumn(FeatureColumn):
    """A column that a network can take as it is."""

    @property
    @abc.abstractmethod
    def variable_shape(self) -> TensorShape:
        """The shape of one example's numbers."""

    @abc.abstractmethod
    def dense(
        self, inputs: Features, weight_collections: Any = None, trainable: Any = None
    ) -> Tensor: ...


class SequenceDenseColumn(FeatureColumn):
    """A column that a recurrent network can take as it is."""

    @abc.abstractmethod
    def sequence(
        self, inputs: Features, weight_collections: Any = None, trainable: Any = None
    ) -> TensorSequenceLengthPair: ...


class CategoricalColumn(FeatureColumn):
    """A column of ids. A subclass defines either `identify` or `sparse` and `transform`."""

    @property
    @abc.abstractmethod
    def num_buckets(self) -> int: ...

    def identify(self, inputs: Features) -> Bags:
        """Its ids. Ask `inputs.ids(column)`, which does this once."""
        return Listed.of(*self.sparse(inputs))

    def sparse(
        self, inputs: Features, weight_collections: Any = None, trainable: Any = None
    ) -> IdWeightPair:
        return IdWeightPair(*inputs.ids(self).listed().tensors())

    def transform(self, inputs: Features) -> Any:
        ids, weights = self.sparse(inputs)
        return ids if weights is None else (ids, weights)


# Programs that define their own columns look for these on the classes.
CategoricalColumn.IdWeightPair = IdWeightPair  # type: ignore[attr-defined]
SequenceDenseColumn.TensorSequenceLengthPair = TensorSequenceLengthPair  # type: ignore[attr-defined]


class Features(Mapping[Any, Any]):
    """A batch of features, and what the columns have made of them so far."""

    def __init__(self, features: Mapping[Any, Any]) -> None:
        if not isinstance(features, Mapping):
            raise ValueError(
                f"features should be a dictionary of `Tensor`s. Given type: {type(features)}"
            )
        self._features = dict(features)
        # Models that are handed the same `Features` hash and look up each feature once.
        self._made: dict[Any, Any] = features._made if isinstance(features, Features) else {}

    def __getitem__(self, key: Any) -> Any:
        return self._features[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._features)

    def __len__(self) -> int:
        return len(self._features)

    def once(self, key: Any, make: Callable[[], Any]) -> Any:
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]

    def get(self, key: Any) -> Any:  # type: ignore[override]
        """The raw feature of that name, with at least two axes, or a column's transformation."""
        if isinstance(key, FeatureColumn):
            if key in self._features:
                return self._features[key]
            return self.once(key, lambda: key.transform(self))
        if not isinstance(key, str):
            raise TypeError(f'"key" must be either a "str" or "_FeatureColumn". Provided: {key}')
        return self.once(key, lambda: _batch_of(key, self.raw(key)))

    def raw(self, key: str) -> Any:
        if key not in self._features:
            given = ", ".join(sorted(repr(name) for name in self._features))
            raise ValueError(
                f"Feature {key} is not in features dictionary. The input has: {given or 'nothing'}."
            )
        return convert_to_tensor_or_sparse_tensor(self._features[key])

    def ids(self, column: CategoricalColumn) -> Bags:
        return self.once(("ids", column), lambda: column.identify(self))


def _batch_of(key: str, feature: Tensor | SparseTensor) -> Tensor | SparseTensor:
    rank = feature.shape.ndims
    if rank == 0:
        raise ValueError(f"Feature (key: {key}) cannot have rank 0. Give a batch, not {feature}.")
    if rank is not None and rank > 1:
        return feature
    if isinstance(feature, Tensor) and rank == 1:
        return array.expand_dims(feature, -1)
    shape = array.shape(feature, out_type=dtypes.int64)
    added = 1 if rank else math.cast(math.equal(array.size(shape), 1), dtypes.int32)
    shape = array.concat([shape, array.ones([added], shape.dtype)], 0)
    return (array.reshape if isinstance(feature, Tensor) else sparse.sparse_reshape)(feature, shape)


@contextlib.contextmanager
def naming(column: FeatureColumn) -> Iterator[None]:
    """Adds the column's name to the errors that its features cause."""
    try:
        yield
    except (TypeError, ValueError) as error:
        if type(error) not in (TypeError, ValueError):
            raise
        raise type(error)(f"{error} (In the feature column {column.name!r}.)") from error


def in_order(feature_columns: Any) -> list[Any]:
    """The columns, checked and sorted by name."""
    if isinstance(feature_columns, dict):
        raise ValueError("Expected feature_columns to be iterable, found dict.")
    is_one = isinstance(feature_columns, FeatureColumn)
    columns = [feature_columns] if is_one else list(feature_columns)
    if not columns:
        raise ValueError("feature_columns must not be empty.")
    named: dict[str, FeatureColumn] = {}
    for column in columns:
        if not isinstance(column, FeatureColumn):
            raise ValueError(
                "Items of feature_columns must be a _FeatureColumn. "
                f"Given (type {type(column)}): {column}."
            )
        if column.name in named:
            raise ValueError(
                f"Duplicate feature column name found for columns: {column} and "
                f"{named[column.name]}. Drop one, or give its feature a second name."
            )
        named[column.name] = column
    return [named[name] for name in sorted(named)]


def make_parse_example_spec(feature_columns: Iterable[FeatureColumn]) -> dict[str, Any]:
    """The `features` argument of `parse_example` that gives these columns what they read."""
    spec: dict[str, Any] = {}
    for column in feature_columns:
        if not isinstance(column, FeatureColumn):
            raise ValueError(
                f"All feature_columns must be _FeatureColumn instances. Given: {column}"
            )
        for key, feature in column.parse_example_spec.items():
            if spec.setdefault(key, feature) != feature:
                raise ValueError(
                    f"feature_columns contain different parse_spec for key {key}. "
                    f"Given {feature} and {spec[key]}"
                )
    return spec


def check_key(key: Any) -> None:
    if not isinstance(key, str):
        raise ValueError(f"key must be a string. Got: {type(key)}. Given key: {key}.")
