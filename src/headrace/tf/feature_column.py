"""`tf.feature_column`."""

from headrace.lib.columns.base import make_parse_example_spec
from headrace.lib.columns.categorical import (
    categorical_column_with_hash_bucket,
    categorical_column_with_identity,
    categorical_column_with_vocabulary_file,
    categorical_column_with_vocabulary_list,
)
from headrace.lib.columns.dense import embedding_column, indicator_column, shared_embedding_columns
from headrace.lib.columns.derived import (
    crossed_column,
    sequence_categorical_column_with_hash_bucket,
    sequence_categorical_column_with_identity,
    sequence_categorical_column_with_vocabulary_file,
    sequence_categorical_column_with_vocabulary_list,
    weighted_categorical_column,
)
from headrace.lib.columns.models import input_layer, linear_model
from headrace.lib.columns.numeric import bucketized_column, numeric_column, sequence_numeric_column
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
