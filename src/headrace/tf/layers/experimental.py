"""`tf.layers.experimental`."""

from headrace.layers.scoped import keras_style_scope, set_keras_style
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
