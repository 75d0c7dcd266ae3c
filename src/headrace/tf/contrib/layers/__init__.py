"""`tf.contrib.layers`."""

from headrace.lib.contrib.layers import *
from headrace.lib.contrib.layers import initializers, regularizers, summaries
from headrace.lib.contrib.layers.columns import *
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
from headrace.ops.strings.hashes import SEED as SPARSE_FEATURE_CROSS_DEFAULT_HASH_KEY
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
