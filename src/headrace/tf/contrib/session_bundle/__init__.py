"""`tf.contrib.session_bundle`."""

from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
