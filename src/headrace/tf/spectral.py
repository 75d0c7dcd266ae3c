"""`tf.spectral`: the older home of the transforms in `tf.signal`."""

from headrace.ops.signal import (
    dct,
    fft,
    fft2d,
    fft3d,
    idct,
    ifft,
    ifft2d,
    ifft3d,
    irfft,
    irfft2d,
    irfft3d,
    rfft,
    rfft2d,
    rfft3d,
)
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
