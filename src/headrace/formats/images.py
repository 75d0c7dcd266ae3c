"""JPEG, PNG, GIF and BMP files as arrays of `[height, width, channels]`, by Pillow.

The usual JPEG is left to simplejpeg, which has the fast inverse DCT that TensorFlow uses, and the
usual PNG to `png.py`. Both spare Python's lock most of Pillow's work.
"""

from __future__ import annotations

import contextlib
import io
import math
import struct
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import simplejpeg
from PIL import Image, ImageSequence

from headrace.base import errors
from headrace.formats import png

_SIGNATURES = {"JPEG": b"\xff\xd8\xff", "PNG": b"\x89PNG\r\n\x1a\n", "GIF": b"GIF8", "BMP": b"BM"}
_END_OF_JPEG = b"\xff\xd9"
_JPEG_CHANNELS = {"Gray": 1, "YCbCr": 3, "RGB": 3}
_PNG_COLOR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}  # by the number of channels
_PNG_GRAY = np.array([9797, 19234, 3737])  # libpng's weights, out of 2**15

_invalid = errors.InvalidArgumentError.of


def format_of(data: bytes, *accepted: str) -> str:
    found = next((name for name, start in _SIGNATURES.items() if data.startswith(start)), None)
    if found in accepted:
        return str(found)
    what = found or (f"unknown format starting with {data[:16]!r}" if data else "empty file")
    if found:
        advice = "tf.image.decode_image reads any of them."
    elif data[:4] == b"RIFF" or data[:2] in (b"II", b"MM"):
        advice = "It looks like WebP or TIFF: convert it to PNG."
    else:
        advice = "Pass a file's contents, from tf.read_file, and leave out what is not an image."
    raise _invalid(f"Expected image ({', '.join(accepted)}), got {what}. {advice}")


@contextlib.contextmanager
def _opened(data: bytes, kind: str) -> Iterator[Any]:
    try:
        with Image.open(io.BytesIO(data), formats=[kind]) as image:
            yield image
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        reason = (
            "its header is damaged" if isinstance(error, Image.UnidentifiedImageError) else error
        )
        raise _invalid(f"Invalid {kind} data, size {len(data)}: {reason}") from None


def _pixels(image: Any, mode: str) -> np.ndarray:
    return np.atleast_3d(np.asarray(image if image.mode == mode else image.convert(mode)))


def jpeg_shape(data: bytes) -> tuple[int, int, int]:
    with contextlib.suppress(ValueError, KeyError):
        height, width, space, _ = simplejpeg.decode_jpeg_header(data)
        return height, width, _JPEG_CHANNELS[space]
    with _opened(data, "JPEG") as image:
        return image.height, image.width, len(image.getbands())


def promised_shape(data: bytes, channels: int) -> tuple[int, ...]:
    """That of a usual JPEG or PNG once it is decoded, by its header alone. Otherwise nothing."""
    try:
        if data.startswith(_SIGNATURES["PNG"]):
            (width, height), depth = struct.unpack_from(">II", data, 16), channels
        else:
            height, width, space, _ = simplejpeg.decode_jpeg_header(data)
            depth = channels or _JPEG_CHANNELS[space]
    except (ValueError, KeyError, struct.error):
        return ()
    return (height, width, depth) if 0 < height * width <= _most_pixels() and depth else ()


def decode_jpeg(
    data: bytes,
    channels: int = 0,
    ratio: int = 1,
    smooth: bool = True,
    least: float | None = None,
    is_accurate: bool = False,
) -> np.ndarray:
    """`smooth` interpolates the colour. Of a cut file, the share `least` of the rows will do."""
    if channels not in (0, 1, 3):
        raise _invalid(f"channels must be 0, 1, or 3 for JPEG, got {channels}")
    is_cut = least is not None and not data.endswith(_END_OF_JPEG)
    if (
        not is_cut
        and (pixels := _usual_jpeg(data, channels, ratio, smooth, is_accurate)) is not None
    ):
        return pixels
    with _opened(data + _END_OF_JPEG if is_cut else data, "JPEG") as image:
        mode = "L" if channels == 1 or (not channels and image.mode == "L") else "RGB"
        size = tuple(-(-side // ratio) for side in image.size)
        image.draft(mode, tuple(max(side // ratio, 1) for side in image.size))
        if not smooth:
            image.decoderconfig = (image.decoderconfig[0], 1)
        # An image smaller than `ratio` is shrunk less than that by the decoder.
        pixels = _pixels(
            image if image.size == size else image.resize(size, Image.Resampling.BOX), mode
        )
    if is_cut and least:
        is_read = (pixels != 128).any(axis=(1, 2))  # libjpeg leaves what is missing grey
        if len(np.trim_zeros(is_read, "b")) < least * len(pixels):
            raise _invalid(
                f"Invalid JPEG data, size {len(data)}: less than acceptable_fraction is left."
            )
    return pixels


def _most_pixels() -> float:
    """Pillow warns of a larger image, or refuses it."""
    return Image.MAX_IMAGE_PIXELS or math.inf


def _usual_jpeg(
    data: bytes, channels: int, ratio: int, smooth: bool, is_accurate: bool
) -> np.ndarray | None:
    """None leaves it to Pillow, which says what is wrong, or makes light of it."""
    try:
        height, width, space, _ = simplejpeg.decode_jpeg_header(data)
        if space not in _JPEG_CHANNELS or height * width > _most_pixels():
            return None
        height, width = -(-height // ratio), -(-width // ratio)
        wanted = "GRAY" if (channels or _JPEG_CHANNELS[space]) == 1 else "RGB"
        pixels = simplejpeg.decode_jpeg(data, wanted, not is_accurate, not smooth, height, width)
    except (ValueError, KeyError):
        return None
    return pixels if pixels.shape[:2] == (height, width) else None


def _deep_png(data: bytes) -> np.ndarray:
    """Pillow keeps one byte of a 16-bit colour sample, so each of the two is read in turn."""

    def read_as(layout: str) -> np.ndarray:
        with _opened(data, "PNG") as image:
            image.tile = [tile._replace(args=layout) for tile in image.tile]
            return np.atleast_3d(np.asarray(image)).astype(np.uint16)

    color_type = data[25]
    if color_type == _PNG_COLOR_TYPES[1]:
        return read_as("I;16B")
    if color_type == _PNG_COLOR_TYPES[2]:
        both = read_as("RGBA")
        return both[..., ::2] << 8 | both[..., 1::2]
    mode = "RGB" if color_type == _PNG_COLOR_TYPES[3] else "RGBA"
    return read_as(f"{mode};16B") << 8 | read_as(f"{mode};16L")


def _with_channels(pixels: np.ndarray, channels: int) -> np.ndarray:
    if channels in (0, pixels.shape[2]):
        return pixels
    color, alpha = np.split(pixels, [1 if pixels.shape[2] < 3 else 3], axis=2)
    if channels >= 3:
        color = np.broadcast_to(color, (*color.shape[:2], 3))
    elif color.shape[2] == 3:
        color = (color @ _PNG_GRAY >> 15).astype(pixels.dtype)[..., None]
    if channels % 2:
        return color
    opaque = np.full_like(color[..., :1], np.iinfo(pixels.dtype).max)
    return np.concatenate([color, alpha if alpha.size else opaque], axis=2)


def _any_png(data: bytes, channels: int) -> np.ndarray:
    with _opened(data, "PNG") as image:
        is_palette, has_key = image.mode == "P", "transparency" in image.info
        mode = "RGB" if is_palette else "L" if image.mode == "1" else image.mode
        if has_key and mode in ("L", "RGB") and (is_palette or channels in (2, 4)):
            mode += "A"
        return _deep_png(data) if data[24] == 16 else _pixels(image, mode)


def decode_png(data: bytes, channels: int = 0, dtype: Any = np.uint8) -> np.ndarray:
    pixels = png.plain_pixels(data, _most_pixels())
    pixels = _with_channels(_any_png(data, channels) if pixels is None else pixels, channels)
    if pixels.dtype == dtype:
        return pixels
    return (pixels >> 8).astype(dtype) if dtype == np.uint8 else pixels.astype(dtype) * 257


def decode_gif(data: bytes) -> np.ndarray:
    """All the frames, in colour."""
    with _opened(data, "GIF") as image:
        return np.stack([_pixels(frame, "RGB") for frame in ImageSequence.Iterator(image)])


def decode_bmp(data: bytes, channels: int = 0) -> np.ndarray:
    with _opened(data, "BMP") as image:
        if image.tile[0].args[0] == "BGRX":  # TensorFlow reads the fourth byte as alpha
            (start,), rows = struct.unpack_from("<I", data, 10), image.tile[0].args[2]
            image = Image.frombytes("RGBA", image.size, data[start:], "raw", "BGRA", 0, rows)
        mode = {"1": "L", "P": "RGB"}.get(image.mode, image.mode)
        return _with_channels(_pixels(image, mode), channels)


def _saved(pixels: np.ndarray, kind: str, **options: Any) -> bytes:
    stream = io.BytesIO()
    image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    image.save(stream, kind, **options)
    return stream.getvalue()


def encode_jpeg(pixels: np.ndarray, density: tuple[str, int, int], **options: Any) -> bytes:
    """`density` is its unit, "in" or "cm", and the pixels in one across and down."""
    data = _saved(pixels, "JPEG", dpi=density[1:], **options)
    return data if density[0] == "in" else data[:13] + b"\2" + data[14:]  # the JFIF header's unit


def encode_png(pixels: np.ndarray, compression: int) -> bytes:
    if pixels.dtype == np.uint8:
        return _saved(pixels, "PNG", compress_level=compression)

    def chunk(body: bytes) -> bytes:
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    # Pillow writes no 16-bit colour.
    height, width, channels = pixels.shape
    header = struct.pack(">IIBB3x", width, height, 16, _PNG_COLOR_TYPES[channels])
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in pixels)
    bodies = b"IHDR" + header, b"IDAT" + zlib.compress(rows, compression), b"IEND"
    return _SIGNATURES["PNG"] + b"".join(map(chunk, bodies))
