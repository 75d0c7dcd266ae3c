"""`tf.signal`: Fourier transforms, frames and spectrograms."""

from headrace.ops.signal import *
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
