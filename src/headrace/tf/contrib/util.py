"""`tf.contrib.util`."""

from headrace.graph import constant_value
from headrace.graph.attrs import make_ndarray, make_tensor_proto
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
