"""`tf.contrib.layers`."""

from headrace.contrib.layers import *
from headrace.contrib.layers import initializers, regularizers, summaries
from headrace.contrib.layers.columns import *
from headrace.contrib.layers.embeddings import (
    embed_sequence,
    embedding_lookup_unique,
    safe_embedding_lookup_sparse,
)
from headrace.contrib.layers.optimizers import (
    OPTIMIZER_CLS_NAMES,
    OPTIMIZER_SUMMARIES,
    optimize_loss,
)
from headrace.ops.strings.hashes import SEED as SPARSE_FEATURE_CROSS_DEFAULT_HASH_KEY
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
