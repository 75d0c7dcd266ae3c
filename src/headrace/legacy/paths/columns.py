"""Feature columns, of both generations."""

_CORE = "headrace.lib.columns"
_PUBLIC = "headrace.tf.feature_column"
_CONTRIB = "headrace.lib.contrib.layers"
_CONTRIB_FUNCTIONS = "headrace.tf.contrib.layers:*column* *feature*"
_LAYERS = "tensorflow.contrib.layers.python.layers"


def _both_ways(module: str, *names: str) -> str:
    """Classes are public in one of TensorFlow's modules, and private in the other."""
    return f"{module}:{' '.join(f'{name} _{name}={name}' for name in names)}"


_COLUMNS = [
    _PUBLIC,
    _both_ways(
        f"{_CORE}.base", "FeatureColumn", "DenseColumn", "CategoricalColumn", "SequenceDenseColumn"
    ),
    _both_ways(f"{_CORE}.numeric", "NumericColumn", "BucketizedColumn"),
    _both_ways(
        f"{_CORE}.categorical",
        "HashedCategoricalColumn",
        "IdentityCategoricalColumn",
        "VocabularyFileCategoricalColumn",
        "VocabularyListCategoricalColumn",
    ),
    _both_ways(
        f"{_CORE}.derived",
        "CrossedColumn",
        "SequenceCategoricalColumn",
        "WeightedCategoricalColumn",
    ),
    _both_ways(f"{_CORE}.dense", "EmbeddingColumn", "IndicatorColumn"),
    f"{_CORE}.base:_LazyBuilder=Features _normalize_feature_columns=in_order",
    f"{_CORE}.models:_transform_features=transform_features",
]
_CONTRIB_COLUMNS = [
    _CONTRIB_FUNCTIONS,
    f"{_CONTRIB}.columns.base:_FeatureColumn=ContribColumn",
    _both_ways(f"{_CONTRIB}.columns.real", "RealValuedColumn", "BucketizedColumn"),
    _both_ways(f"{_CONTRIB}.columns.dense", "EmbeddingColumn", "OneHotColumn"),
    _both_ways(
        f"{_CONTRIB}.columns.sparse",
        "CrossedColumn",
        "SparseColumn",
        "SparseColumnHashed",
        "SparseColumnIntegerized",
        "SparseColumnKeys",
        "SparseColumnVocabulary",
        "WeightedSparseColumn",
    ),
]

PATHS = {
    "tensorflow.python.feature_column.feature_column": _COLUMNS,
    "tensorflow.python.feature_column.feature_column_lib": _COLUMNS,
    "tensorflow.python.feature_column.feature_column_v2": _COLUMNS,
    "tensorflow.python.feature_column.sequence_feature_column": f"{_PUBLIC}:sequence_*",
    "tensorflow.contrib.layers.feature_column": _CONTRIB_COLUMNS,
    f"{_LAYERS}.feature_column": _CONTRIB_COLUMNS,
    f"{_LAYERS}.feature_column_ops": _CONTRIB_FUNCTIONS,
    f"{_LAYERS}.embedding_ops": f"{_CONTRIB}.embeddings:embedding_lookup_unique safe_*",
    f"{_LAYERS}.encoders": f"{_CONTRIB}.embeddings:embed_sequence",
    f"{_LAYERS}.optimizers": f"{_CONTRIB}.optimizers:optimize_loss OPTIMIZER_*",
    "tensorflow.contrib.layers.python.ops.sparse_feature_cross_op": [
        "headrace.ops.strings.buckets:sparse_feature_cross",
        "headrace.tf.contrib.layers:SPARSE_FEATURE_CROSS_DEFAULT_HASH_KEY",
    ],
}
