"""`tf.saved_model.utils`."""

from headrace.tf._lazy import public_module
from headrace.train.saved_model.signatures import build_tensor_info, get_tensor_from_tensor_info

__getattr__ = public_module(__name__)
