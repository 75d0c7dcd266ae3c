"""`tf.contrib.layers`."""

from headrace.lib.contrib.layers import *
from headrace.lib.contrib.layers import initializers, regularizers, summaries
from headrace.lib.contrib.layers.columns.dense import (
    embedding_column,
    one_hot_column,
    scattered_embedding_column,
    shared_embedding_columns,
)
from headrace.lib.contrib.layers.columns.models import (
    check_feature_columns,
    input_from_feature_columns,
    joint_weighted_sum_from_feature_columns,
    sequence_input_from_feature_columns,
    transform_features,
    weighted_sum_from_feature_columns,
)
from headrace.lib.contrib.layers.columns.parsing import (
    create_feature_spec_for_parsing,
    make_place_holder_tensors_for_base_features,
    parse_feature_columns_from_examples,
    parse_feature_columns_from_sequence_examples,
)
from headrace.lib.contrib.layers.columns.real import (
    bucketized_column,
    infer_real_valued_columns,
    real_valued_column,
)
from headrace.lib.contrib.layers.columns.sparse import (
    crossed_column,
    sparse_column_with_hash_bucket,
    sparse_column_with_integerized_feature,
    sparse_column_with_keys,
    sparse_column_with_vocabulary_file,
    weighted_sparse_column,
)
from headrace.lib.contrib.layers.embeddings import (
    embed_sequence,
    embedding_lookup_unique,
    safe_embedding_lookup_sparse,
)
from headrace.lib.contrib.layers.optimizers import (
    OPTIMIZER_CLS_NAMES,
    OPTIMIZER_SUMMARIES,
    optimize_loss,
)
from headrace.native.hashes import SEED as SPARSE_FEATURE_CROSS_DEFAULT_HASH_KEY
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
