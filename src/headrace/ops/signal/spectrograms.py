"""Short-time Fourier transforms, and the mel scale."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from headrace.base import dtypes
from headrace.graph import Tensor, convert_to_tensor, dims, is_tensor, name_scope
from headrace.ops import array, math
from headrace.ops.array.shapes import size_along
from headrace.ops.signal.cosines import dct
from headrace.ops.signal.fourier import irfft, rfft
from headrace.ops.signal.frames import as_count, frame, hann_window, overlap_and_add, with_length

#: Called as `window_fn(length, dtype=dtype)`.
Window = Callable[..., Tensor]

_POWERS_OF_TWO = 2 ** np.arange(31, dtype=np.int32)


def _fft_length(given: Any, frame_length: Tensor) -> Tensor:
    if given is not None:
        return as_count(given, "fft_length")
    smaller = math.reduce_sum(math.cast(math.less(_POWERS_OF_TWO, frame_length), dtypes.int32))
    return array.gather(_POWERS_OF_TWO, smaller)


def _tapered(frames: Tensor, length: Tensor, window_fn: Window | None) -> Tensor:
    return frames if window_fn is None else frames * window_fn(length, dtype=frames.dtype)


def stft(
    signals: Any,
    frame_length: Any,
    frame_step: Any,
    fft_length: Any = None,
    window_fn: Window | None = hann_window,
    pad_end: bool = False,
    name: str | None = None,
) -> Tensor:
    """The half spectrum of each frame. `fft_length` defaults to the next power of two."""
    with name_scope(name, "stft", [signals, frame_length, frame_step]):
        length = as_count(frame_length, "frame_length")
        frames = _tapered(frame(signals, length, frame_step, pad_end), length, window_fn)
        return rfft(frames, [_fft_length(fft_length, length)])


def inverse_stft(
    stfts: Any,
    frame_length: Any,
    frame_step: Any,
    fft_length: Any = None,
    window_fn: Window | None = hann_window,
    name: str | None = None,
) -> Tensor:
    """A signal from its frames' spectra. To undo `stft`, pass `inverse_stft_window_fn(step)`."""
    with name_scope(name, "inverse_stft", [stfts]):
        length = as_count(frame_length, "frame_length")
        frames = with_length(irfft(stfts, [_fft_length(fft_length, length)]), length)
        return overlap_and_add(_tapered(frames, length, window_fn), frame_step)


def inverse_stft_window_fn(
    frame_step: Any, forward_window_fn: Window = hann_window, name: str | None = None
) -> Window:
    """The window with which `inverse_stft` undoes an `stft` that used `forward_window_fn`."""

    def window_fn(frame_length: Any, dtype: Any) -> Tensor:
        with name_scope(name, "inverse_stft_window_fn", [frame_length]):
            step = as_count(frame_step, "frame_step")
            window = forward_window_fn(frame_length, dtype=dtype)
            phases = math.range(as_count(frame_length, "frame_length")) % step
            energy = math.unsorted_segment_sum(math.square(window), phases, step)
            return window / array.gather(energy, phases)

    return window_fn


def _mels(hertz: Any) -> Tensor:
    return 1127.0 * math.log1p(math.cast(hertz, dtypes.float64) / 700.0)


def _check_band(sample_rate: Any, lower: float, upper: float) -> None:
    if lower < 0:
        raise ValueError(f"lower_edge_hertz must be non-negative. Got: {lower}")
    if lower >= upper:
        raise ValueError(f"lower_edge_hertz {lower} >= upper_edge_hertz {upper}")
    if not is_tensor(sample_rate) and upper > sample_rate / 2:
        raise ValueError(
            f"upper_edge_hertz must not be larger than the Nyquist frequency: {upper} is more "
            f"than half the sample_rate, {sample_rate}."
        )


def linear_to_mel_weight_matrix(
    num_mel_bins: int = 20,
    num_spectrogram_bins: Any = 129,
    sample_rate: Any = 8000,
    lower_edge_hertz: float = 125.0,
    upper_edge_hertz: float = 3800.0,
    dtype: Any = dtypes.float32,
    name: str | None = None,
) -> Tensor:
    """Triangular filters, one a column, evenly spaced on the mel scale between the two edges."""
    _check_band(sample_rate, lower_edge_hertz, upper_edge_hertz)
    if not dtypes.as_dtype(dtype).is_floating:
        raise ValueError(f"dtype must be a floating point type. Got: {dtype}")
    with name_scope(name, "linear_to_mel_weight_matrix") as scope:
        filters = as_count(num_mel_bins, "num_mel_bins")
        bins = as_count(num_spectrogram_bins, "num_spectrogram_bins")
        nyquist = math.cast(sample_rate, dtypes.float64) / 2
        mels = _mels(math.linspace(0 * nyquist, nyquist, bins))
        low, high = _mels(lower_edge_hertz), _mels(upper_edge_hertz)
        # On this scale, filter k rises from k to a peak at k + 1, and ends at k + 2.
        places = (mels - low) / (high - low) * math.cast(filters + 1, dtypes.float64)
        peaks = math.cast(math.range(1, filters + 1), dtypes.float64)
        weights = 1 - math.abs(array.expand_dims(places, 1) - peaks)
        return math.maximum(math.cast(weights, dtype), 0, name=scope)


def mfccs_from_log_mel_spectrograms(log_mel_spectrograms: Any, name: str | None = None) -> Tensor:
    """Mel-frequency cepstral coefficients: a scaled cosine transform of the last axis."""
    with name_scope(name, "mfccs_from_log_mel_spectrograms", [log_mel_spectrograms]):
        x = convert_to_tensor(log_mel_spectrograms, dtypes.float32)
        dims.with_rank_at_least(x.dims, 1, "log_mel_spectrograms")
        bins = as_count(size_along(x, -1), "num_mel_bins")
        return dct(x) * math.rsqrt(2 * math.cast(bins, dtypes.float32))
