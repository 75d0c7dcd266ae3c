"""The generated code for images gives what the plain kernels do, and stays inside its arrays."""

import io
import struct
import zlib

import guarded
import numpy as np
import pytest
from PIL import Image

from headrace import tf
from headrace.formats import images, png
from headrace.graph.kernels import Namespace

SIZES = [1, 2, 3, 7, 16, 37]


@pytest.fixture
def agree(monkeypatch):
    """Compares the two forms for some random feeds, bit for bit unless a tolerance is given."""
    monkeypatch.setenv("HEADRACE_EXECUTOR", "numpy")

    def compare(fetches, feeds, tolerance=0):
        with tf.Session() as session:
            shared = session.run(fetches, feeds)
            with guarded.guarding():
                fenced = session.run(fetches, feeds)
            with monkeypatch.context() as patch:
                patch.setattr(Namespace, "platform", "none")
                plain = session.run(fetches, feeds)
        for ours, again, theirs in zip(shared, fenced, plain, strict=True):
            np.testing.assert_array_equal(ours, again, strict=True)
            scale = np.abs(theirs).max(initial=0) if tolerance else 0
            np.testing.assert_allclose(ours, theirs, 0, tolerance * scale, strict=True)

    return compare


def batches(rng, channels, dtype, count=5):
    shapes = [(rng.integers(1, 4), *rng.choice(SIZES, 2)) for _ in range(count)]
    for shape in [*shapes, (0, 2, 2), (2, 130, 101)]:
        yield (rng.random((*shape, channels)) * 255).astype(dtype)


@pytest.mark.parametrize(
    ("channels", "dtype"),
    [(1, "float32"), (2, "int32"), (3, "uint8"), (3, "float32"), (5, "float64"), (11, "float32")],
)
def test_resizing_and_flipping(agree, channels, dtype):
    rng = np.random.default_rng(channels)
    x, size = tf.placeholder(dtype, [None] * 3 + [channels]), tf.placeholder(tf.int32, [2])
    methods = [tf.image.resize_bilinear, tf.image.resize_bicubic, tf.image.resize_nearest_neighbor]
    results = [
        resize(x, size, **alignment)
        for resize in methods
        for alignment in ({}, {"align_corners": True}, {"half_pixel_centers": True})
    ]
    slopes = [tf.gradients(y * y, x)[0] for y in results] if dtype == "float32" else []
    results += [tf.image.resize_area(x, size), tf.reverse(x, [2]), tf.reverse(x, [1, 2])]
    for batch in batches(rng, channels, dtype):
        feeds = {x: batch, size: rng.choice([*SIZES, 150], 2)}
        agree(results, feeds)
        agree(slopes, feeds, 1e-5)


@pytest.mark.parametrize(
    ("channels", "dtype"), [(1, "float32"), (3, "uint8"), (3, "float32"), (13, "float32")]
)
def test_crops(agree, channels, dtype):
    rng = np.random.default_rng(channels)
    x, size = tf.placeholder(dtype, [None] * 3 + [channels]), tf.placeholder(tf.int32, [2])
    boxes, sources = tf.placeholder(tf.float32, [None, 4]), tf.placeholder(tf.int32, [None])
    crops = [
        tf.image.crop_and_resize(x, boxes, sources, size, m, 7) for m in ("bilinear", "nearest")
    ]
    varied = [x, boxes] if dtype == "float32" else [boxes]
    slopes = [slope for y in crops for slope in tf.gradients(y * y, varied)]
    for batch in batches(rng, channels, dtype):
        count = rng.choice([0, 1, 9, 40]) if len(batch) else 0
        corners = rng.choice([0, 1, -0.2, 1.3, 1e30, *rng.random(9)], (count, 4))
        owners = rng.integers(len(batch) or 1, size=count)
        feeds = {x: batch, boxes: corners, sources: owners, size: rng.choice(SIZES, 2)}
        agree(crops, feeds)
        agree(slopes, feeds, 1e-4)
        agree(crops, {**feeds, boxes: np.where(corners == 1, np.nan, corners)})


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_colors(agree, dtype):
    rng, x = np.random.default_rng(0), tf.placeholder(dtype, [None, None, None, 3])
    results = [tf.image.rgb_to_hsv(x), tf.image.hsv_to_rgb(x)]
    results += [tf.image.adjust_hue(x, -0.3), tf.image.adjust_saturation(x, 1.7)]
    for batch in batches(rng, 3, dtype):
        agree(results, {x: np.round(batch / 16) / 14 - 0.125})  # with ties, and out of range


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_contrast_and_standardization(agree, channels):
    x = tf.placeholder(tf.float32, [None, None, None, channels])
    results = [tf.image.adjust_contrast(x, 1.5), tf.image.per_image_standardization(x)]
    for batch in batches(np.random.default_rng(channels), channels, "float32"):
        agree(results, {x: batch}, 1e-5)


def png_file(rng, height, width, bits, color, channels):
    """Random bytes are a valid image under any filter."""

    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    length = width * channels * bits // 8
    lines = b"".join(bytes([rng.integers(5)]) + rng.bytes(length) for _ in range(height))
    packed, palette = zlib.compress(lines), [b"PLTE" + rng.bytes(768)] * (color == 3)
    header = b"IHDR" + struct.pack(">IIBB3x", width, height, bits, color)
    bodies = [header, *palette, b"IDAT" + packed[:9], b"IDAT" + packed[9:], b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, bodies))


@pytest.mark.parametrize(("color", "channels"), [(0, 1), (2, 3), (3, 1), (4, 2), (6, 4)])
def test_png_filters(color, channels):
    rng = np.random.default_rng(color)
    for bits in [8] if color == 3 else [8, 16]:
        for height, width in rng.choice(SIZES, (6, 2)).tolist():
            data = png_file(rng, height, width, bits, color, channels)
            with guarded.guarding():
                ours = png.plain_pixels(data, 10**6)
            np.testing.assert_array_equal(ours, images._any_png(data, 0), strict=True)


def test_a_damaged_png_is_an_error_or_is_read_as_pillow_reads_it():
    rng = np.random.default_rng(0)
    data = png_file(rng, 5, 4, 8, 2, 3)
    for at in range(8, len(data)):
        for damaged in data[:at], data[:at] + bytes([data[at] ^ 0x55]) + data[at + 1 :]:
            with guarded.guarding():
                ours = png.plain_pixels(damaged, 10**6)
            if ours is not None:
                np.testing.assert_array_equal(ours, Image.open(io.BytesIO(data)))
