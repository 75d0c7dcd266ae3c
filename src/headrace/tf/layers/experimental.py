"""`tf.layers.experimental`."""

from headrace.lib.layers.scoped import keras_style_scope, set_keras_style
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
