"""`tf.lookup`."""

from headrace.lib.lookup import (
    KeyValueTensorInitializer,
    StaticHashTable,
    StaticVocabularyTable,
    TextFileIndex,
    TextFileInitializer,
)
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
