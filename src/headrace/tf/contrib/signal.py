"""`tf.contrib.signal`: the older home of the frames and spectrograms in `tf.signal`."""

from headrace.ops.signal import (
    frame,
    hamming_window,
    hann_window,
    inverse_stft,
    inverse_stft_window_fn,
    linear_to_mel_weight_matrix,
    mfccs_from_log_mel_spectrograms,
    overlap_and_add,
    stft,
)
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
