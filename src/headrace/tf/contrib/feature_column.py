"""`tf.contrib.feature_column`."""

from headrace.lib.columns.models import sequence_input_layer
from headrace.tf._lazy import public_module
from headrace.tf.feature_column import (
    sequence_categorical_column_with_hash_bucket,
    sequence_categorical_column_with_identity,
    sequence_categorical_column_with_vocabulary_file,
    sequence_categorical_column_with_vocabulary_list,
    sequence_numeric_column,
)

__getattr__ = public_module(__name__)
