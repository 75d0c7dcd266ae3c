"""Fourier and cosine transforms, frames and spectrograms."""

from oracle import case, complexes, floats

CLOSE = {"rtol": 1e-4, "atol": 1e-4}


@case("fft", complexes(2, 3, 4), **CLOSE)
def _(tf, x):
    return tf.fft(x), tf.ifft(x), tf.fft2d(x), tf.ifft2d(x), tf.fft3d(x), tf.ifft3d(x)


@case("rfft", floats(2, 3, 5), **CLOSE)
def _(tf, x):
    return tf.spectral.rfft(x), tf.signal.rfft(x, [8]), tf.signal.rfft2d(x)


@case("rfft/cut", floats(2, 3, 5), order=0, **CLOSE)
def _(tf, x):
    return tf.signal.rfft(x, [4]), tf.signal.rfft2d(x, [4, 4])


@case("irfft", floats(2, 3, 6), fed_as="batch", **CLOSE)
def _(tf, x):
    line, plane = tf.signal.rfft(x), tf.signal.rfft2d(x)
    return tf.signal.irfft(line), tf.signal.irfft2d(plane * plane)


@case("irfft/lengths", complexes(2, 4), order=0, **CLOSE)
def _(tf, x):
    return [tf.signal.irfft(x, [length]) for length in (4, 7, 10)]


@case("rfft/3d", floats(2, 3, 4), order=0, **CLOSE)
def _(tf, x):
    return tf.signal.rfft3d(x), tf.signal.irfft3d(tf.signal.rfft3d(x))


case("fft/empty", lambda tf, x: tf.signal.irfft(tf.fft(tf.signal.rfft(x))), floats(0, 4), order=0)
case("fft/rank", lambda tf, x: tf.fft2d(x), complexes(3), raises="at least rank 2")
case("fft/real", lambda tf, x: tf.fft(x), floats(3), raises=True)


@case("shift", floats(3, 4), names=False)
def _(tf, x):
    return tf.signal.fftshift(x), tf.signal.ifftshift(x), tf.signal.fftshift(x, axes=[1])


@case("dct", floats(2, 5), names=False, **CLOSE)
def _(tf, x):
    forms = [(1, None), (2, None), (2, "ortho"), (3, None), (3, "ortho")]
    resized = [tf.signal.dct(x, n=3), tf.signal.dct(x, n=7), tf.signal.idct(x, norm="ortho")]
    return [tf.signal.dct(x, kind, norm=norm) for kind, norm in forms], resized


case("dct/axis", lambda tf, x: tf.signal.dct(x, axis=0), floats(2, 2), raises="axis must be -1")


@case("frame", floats(2, 7), names=False)
def _(tf, x):
    frame = tf.contrib.signal.frame
    frames = [frame(x, 3, 2), frame(x, 4, 3, True, 9.0), frame(x, 9, 1), frame(x, 2, 1, axis=0)]
    return frames, [tf.signal.overlap_and_add(frames[0], step) for step in (1, 3)]


@case("windows", 6, names=False, **CLOSE)
def _(tf, length):
    return [
        [window(length), window(1), window(5), window(4, False, tf.float64)]
        for window in (tf.signal.hann_window, tf.signal.hamming_window)
    ]


@case("stft", floats(2, 20), names=False, **CLOSE)
def _(tf, x):
    spectra = tf.signal.stft(x, 6, 2)
    undone = tf.signal.inverse_stft(spectra, 6, 2, None, tf.signal.inverse_stft_window_fn(2))
    return spectra, undone, tf.signal.stft(x, 4, 3, 4, None, True)


@case("mel", floats(2, 6), names=False, **CLOSE)
def _(tf, x):
    filters = tf.signal.linear_to_mel_weight_matrix(4, 9, 16000, 0.0, 7600.0)
    return filters, tf.signal.mfccs_from_log_mel_spectrograms(x)
