"""`tf.lookup`."""

from headrace.lookup import (
    KeyValueTensorInitializer,
    StaticHashTable,
    StaticVocabularyTable,
    TextFileIndex,
    TextFileInitializer,
)
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
