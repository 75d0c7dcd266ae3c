"""`tf.saved_model.utils`."""

from headrace.lib.train.saved_model.signatures import build_tensor_info, get_tensor_from_tensor_info
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
