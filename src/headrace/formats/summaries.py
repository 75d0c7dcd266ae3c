"""What a `Summary` holds: histograms, PNG images and WAV sound."""

from __future__ import annotations

import functools
import io
import sys
import wave

import numpy as np

from headrace.formats import protos

_LARGEST = sys.float_info.max
_FAINTEST = 1e-6  # an image with nothing brighter is drawn flat


@functools.cache
def _bucket_limits() -> np.ndarray:
    """Each a tenth more than the last, from 1e-12 to 1e20, on both sides of zero."""
    limits = [1e-12]
    while limits[-1] * 1.1 < 1e20:
        limits.append(limits[-1] * 1.1)
    positive = np.array([*limits, _LARGEST])
    return np.concatenate([-positive[::-1], [0.0], positive])


def histogram(values: np.ndarray) -> protos.HistogramProto:
    """The histogram of finite values. A run of empty buckets is stored as one."""
    ordered = np.sort(values, axis=None).astype(np.float64)
    limits = _bucket_limits()
    below = np.searchsorted(ordered, limits)
    below[-1] = ordered.size
    counts = np.diff(below, prepend=0)
    kept = (counts > 0) | np.append(counts[1:] > 0, True)
    return protos.HistogramProto(
        min=ordered[0] if ordered.size else _LARGEST,
        max=ordered[-1] if ordered.size else -_LARGEST,
        num=ordered.size,
        sum=ordered.sum(),
        sum_squares=np.square(ordered).sum(),
        bucket_limit=limits[kept].tolist(),
        bucket=counts[kept].tolist(),
    )


def image(pixels: np.ndarray, bad_color: np.ndarray) -> protos.Summary.Image:
    """A `[height, width, channels]` array as a PNG. Floats are scaled to use the whole range."""
    from PIL import Image

    if pixels.dtype != np.uint8:
        pixels = _scaled(pixels.astype(np.float32), bad_color)
    height, width, channels = pixels.shape
    png = io.BytesIO()
    Image.fromarray(pixels[..., 0] if channels == 1 else pixels).save(png, "PNG")
    return protos.Summary.Image(
        height=height, width=width, colorspace=channels, encoded_image_string=png.getvalue()
    )


def _scaled(pixels: np.ndarray, bad_color: np.ndarray) -> np.ndarray:
    """Zero is black or, if any value is negative, mid-grey."""
    is_finite = np.isfinite(pixels).all(axis=-1, keepdims=True)
    finite = np.where(is_finite, pixels, 0)
    zero, reach = (128, 127) if finite.min() < 0 else (0, 255)
    peak = np.abs(finite).max()
    scale = np.float32(0 if peak < _FAINTEST else reach / peak)
    return np.where(is_finite, finite * scale + zero, bad_color[: pixels.shape[-1]]).astype(
        np.uint8
    )


def audio(samples: np.ndarray, sample_rate: float) -> protos.Summary.Audio:
    """A `[frames, channels]` array in [-1, 1] as a 16-bit WAV."""
    frames, channels = samples.shape
    scaled = np.nan_to_num(samples).astype(np.float64) * 2**15
    levels = np.clip(np.trunc(scaled + np.copysign(0.5, scaled)), -(2**15), 2**15 - 1)
    content = io.BytesIO()
    with wave.open(content, "wb") as sound:
        sound.setparams((channels, 2, max(1, round(sample_rate)), frames, "NONE", ""))
        sound.writeframes(levels.astype(np.int16).tobytes())
    return protos.Summary.Audio(
        sample_rate=sample_rate,
        num_channels=channels,
        length_frames=frames,
        encoded_audio_string=content.getvalue(),
        content_type="audio/wav",
    )
