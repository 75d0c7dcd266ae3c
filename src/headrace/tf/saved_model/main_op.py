"""`tf.saved_model.main_op`."""

from headrace.tf._lazy import public_module
from headrace.train.saved_model.builder import main_op, main_op_with_restore

__getattr__ = public_module(__name__)
