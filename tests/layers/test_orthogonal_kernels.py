"""The initializers for convolutions that keep norms."""

import numpy as np
import pytest

from headrace import tf
from headrace.legacy.internal_modules import find_module

init_ops = find_module("tensorflow.python.ops.init_ops")


@pytest.mark.parametrize(
    ("name", "window"),
    [
        ("delta_orthogonal", (3, 2)),
        ("orthogonal_1d", (4,)),
        ("orthogonal_2d", (3, 2)),
        ("orthogonal_3d", (2, 2, 2)),
    ],
)
def test_the_kernel_is_orthogonal_at_every_frequency(name, window):
    initializer = getattr(init_ops, f"convolutional_{name}")(gain=2.0, seed=1, dtype=tf.float64)
    with tf.Session() as session:
        kernel = session.run(initializer([*window, 5, 8]))
    assert kernel.shape == (*window, 5, 8)
    taps_used = np.count_nonzero(np.abs(kernel).sum((-2, -1)) > 1e-9)
    assert (taps_used == 1) == name.startswith("delta")
    spectrum = np.fft.fftn(kernel, [5] * len(window), range(len(window)))
    assert np.abs(spectrum @ spectrum.conj().swapaxes(-1, -2) - 4 * np.eye(5)).max() < 1e-9


def test_more_inputs_than_outputs_are_refused():
    with pytest.raises(ValueError, match="cannot be greater"):
        init_ops.convolutional_orthogonal_1d()([3, 6, 5])
