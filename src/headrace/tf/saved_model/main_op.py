"""`tf.saved_model.main_op`."""

from headrace.lib.train.saved_model.builder import main_op, main_op_with_restore
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
