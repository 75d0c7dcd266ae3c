"""Decoding and encoding image files."""

from __future__ import annotations

from typing import Any

import numpy as np

from headrace.base import dtypes
from headrace.formats import images
from headrace.graph import (
    Array,
    Dims,
    Fact,
    Namespace,
    Op,
    Operation,
    Tensor,
    as_dims,
    convert_to_tensor,
    dims,
    name_scope,
)
from headrace.ops import control, math, strings
from headrace.ops.image import layout
from headrace.ops.image.color_spaces import convert_image_dtype

_JPEG = (
    "*, channels: int = 0, ratio: int = 1, fancy_upscaling: bool = True, try_recover_truncated:"
    " bool = False, acceptable_fraction: float = 1.0,"
    " dct_method: '' | 'INTEGER_FAST' | 'INTEGER_ACCURATE' = '') -> image: uint8"
)
_GIF_CHANNELS = "Channels must be in (None, 0, 3) when decoding GIF images"

DecodeJpeg = Op(f"DecodeJpeg(contents: string, {_JPEG}", decodes_pictures=True)
DecodeAndCropJpeg = Op(f"DecodeAndCropJpeg(contents: string, crop_window: int32, {_JPEG}")
DecodePng = Op(
    "DecodePng(contents: string, *, channels: int = 0, dtype: uint8 | uint16 = uint8)"
    " -> image: dtype",
    decodes_pictures=True,
)
DecodeBmp = Op("DecodeBmp(contents: string, *, channels: int = 0) -> image: uint8")


@DecodeJpeg.shape
@DecodePng.shape
@DecodeBmp.shape
def _decoded_shape(contents: Fact, *, channels: int, ratio: int = 1) -> dims.Ranked:
    if contents.dims:
        raise ValueError(
            f"Shape must be rank 0 but is rank {len(contents.dims)} (decode a batch with tf.map_fn)"
        )
    if not 0 <= channels <= 4:
        raise ValueError(f"channels must be 0, 1, 2, 3, or 4, got {channels}")
    if ratio not in (1, 2, 4, 8):
        raise ValueError(f"ratio must be 1, 2, 4, or 8, got {ratio}")
    return None, None, channels or None


@DecodeJpeg.numpy
@DecodePng.numpy
def decode(xp: Namespace, contents: Array, *, channels: int, op: Operation) -> Array:
    """Either op reads any of the formats, since files are often named for the wrong one."""
    data, attrs, dtype = contents.item(), op.attrs, op.outputs[0].dtype.numpy
    kind = images.format_of(data, "JPEG", "PNG", "GIF", "BMP")
    if kind == "PNG":
        return images.decode_png(data, channels, dtype)
    xp.check(dtype == np.uint8, f"{kind} does not support uint16 output")
    if kind == "BMP":
        return images.decode_bmp(data, channels)
    if kind == "JPEG":
        least = attrs["acceptable_fraction"] if attrs.get("try_recover_truncated") else None
        smooth = attrs.get("fancy_upscaling", True)
        is_accurate = attrs.get("dct_method") == "INTEGER_ACCURATE"
        return images.decode_jpeg(data, channels, attrs.get("ratio", 1), smooth, least, is_accurate)
    xp.check(channels in (0, 3), f"channels must be 0 or 3 for GIF, got {channels}")
    frames = images.decode_gif(data)
    xp.check(
        len(frames) == 1,
        f"Got {len(frames)} frames, but animated gifs can only be decoded by tf.image.decode_gif "
        "or tf.image.decode_image",
    )
    return frames[0]


@DecodeAndCropJpeg.shape
def _cropped_shape(contents: Fact, window: Fact, *, channels: int, ratio: int) -> Dims:
    dims.merge(window.dims, (4,))
    size = (as_dims(window) or (None,) * 4)[2:]
    return (*size, _decoded_shape(contents, channels=channels, ratio=ratio)[2])


@DecodeAndCropJpeg.numpy
def _decode_window(
    xp: Namespace, contents: Array, window: Array, *, channels: int, op: Operation
) -> Array:
    pixels = decode(xp, contents, channels=channels, op=op)
    start, size = window[:2], window[2:]
    xp.check(
        ((start >= 0) & (size > 0) & (start + size <= pixels.shape[:2])).all(),
        f"Invalid JPEG data or crop window: {window.tolist()} is not inside {pixels.shape[:2]}",
    )
    return pixels[start[0] : start[0] + size[0], start[1] : start[1] + size[1]]


@DecodeBmp.numpy
def _decode_bmp(xp: Namespace, contents: Array, *, channels: int) -> Array:
    images.format_of(contents.item(), "BMP")
    return images.decode_bmp(contents.item(), channels)


DecodeGif = Op("DecodeGif(contents: string) -> image: uint8")
DecodeGif.shape(lambda contents: (None, *_decoded_shape(contents, channels=3)))


@DecodeGif.numpy
def _decode_frames(xp: Namespace, contents: Array, *, op: Operation) -> Array:
    if images.format_of(contents.item(), "JPEG", "PNG", "GIF") == "GIF":
        return images.decode_gif(contents.item())
    return decode(xp, contents, channels=3, op=op)[None]


ExtractJpegShape = Op(
    "ExtractJpegShape(contents: string, *, output_type: indices = int32)"
    " -> image_shape: output_type"
)
ExtractJpegShape.shape(lambda contents: (len(_decoded_shape(contents, channels=0)),))
ExtractJpegShape.numpy(lambda xp, contents: images.jpeg_shape(contents.item()))


def decode_jpeg(
    contents: Any,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1,
    dct_method: str = "",
    name: str | None = None,
) -> Tensor:
    """A file's pixels, shrunk `ratio` times. `dct_method` is "INTEGER_FAST" unless given."""
    return DecodeJpeg(
        contents,
        channels=channels,
        ratio=ratio,
        fancy_upscaling=fancy_upscaling,
        try_recover_truncated=try_recover_truncated,
        acceptable_fraction=acceptable_fraction,
        dct_method=dct_method,
        name=name,
    )


def decode_and_crop_jpeg(
    contents: Any,
    crop_window: Any,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1,
    dct_method: str = "",
    name: str | None = None,
) -> Tensor:
    """The window `[y, x, height, width]` of what `decode_jpeg` gives."""
    return DecodeAndCropJpeg(
        contents,
        crop_window,
        channels=channels,
        ratio=ratio,
        fancy_upscaling=fancy_upscaling,
        try_recover_truncated=try_recover_truncated,
        acceptable_fraction=acceptable_fraction,
        dct_method=dct_method,
        name=name,
    )


def decode_png(
    contents: Any, channels: int = 0, dtype: Any = dtypes.uint8, name: str | None = None
) -> Tensor:
    """A file's pixels, in `channels` channels or, with 0, in as many as it has."""
    return DecodePng(contents, channels=channels, dtype=dtype, name=name)


def decode_gif(contents: Any, name: str | None = None) -> Tensor:
    """A file's frames, as `[frames, height, width, 3]`."""
    return DecodeGif(contents, name=name)


def decode_bmp(contents: Any, channels: int = 0, name: str | None = None) -> Tensor:
    """A file's pixels, in `channels` channels or, with 0, in as many as it has."""
    return DecodeBmp(contents, channels=channels, name=name)


def _starts_with(contents: Any, signature: bytes, name: str | None = None) -> Tensor:
    return math.equal(strings.substr(contents, 0, len(signature)), signature, name=name)


def is_jpeg(contents: Any, name: str | None = None) -> Tensor:
    """Whether a file begins as a JPEG does."""
    with name_scope(name, "is_jpeg"):
        return _starts_with(contents, b"\xff\xd8\xff", name)


def decode_image(
    contents: Any,
    channels: int | None = None,
    dtype: Any = dtypes.uint8,
    name: str | None = None,
    expand_animations: bool = True,
) -> Tensor:
    """The pixels of a JPEG, PNG, BMP or GIF. With `expand_animations`, a GIF has frames first."""
    if channels not in (None, 0, 1, 3, 4):
        raise ValueError("channels must be in (None, 0, 1, 3, 4)")
    with name_scope(name, "decode_image", [contents]):
        contents, dtype = convert_to_tensor(contents, dtypes.string), dtypes.as_dtype(dtype)

        def read(depth: Any = dtypes.uint8) -> Tensor:
            return convert_image_dtype(decode_png(contents, channels or 0, depth), dtype)

        def still() -> Tensor:
            if dtype is dtypes.uint8:
                return read()
            return control.cond(
                _starts_with(contents, b"\x89PN"), lambda: read(dtypes.uint16), read
            )

        def animation() -> Tensor:
            frames = decode_gif(contents)
            if channels in (1, 4):
                frames = layout.checked(frames, (convert_to_tensor(False), _GIF_CHANNELS))
            return convert_image_dtype(frames if expand_animations else frames[0], dtype)

        def bitmap() -> Tensor:
            return convert_image_dtype(decode_bmp(contents, channels or 0), dtype)

        def by_kind() -> Tensor:  # TensorFlow's DecodePng, which an export meets, takes no BMP
            return control.cond(_starts_with(contents, b"BM"), bitmap, still)

        return control.cond(_starts_with(contents, b"GIF"), animation, by_kind)


def extract_jpeg_shape(
    contents: Any, output_type: Any = dtypes.int32, name: str | None = None
) -> Tensor:
    """The height, width and channels, from the header alone."""
    return ExtractJpegShape(contents, output_type=output_type, name=name)


EncodeJpeg = Op(
    "EncodeJpeg(image: uint8, *, format: '' | 'grayscale' | 'rgb' = '', quality: int = 95,"
    " progressive: bool = False, optimize_size: bool = False, chroma_downsampling: bool = True,"
    " density_unit: 'in' | 'cm' = 'in', x_density: int = 300, y_density: int = 300,"
    " xmp_metadata: str = '') -> contents: string"
)
EncodeJpegVariableQuality = Op(
    "EncodeJpegVariableQuality(images: uint8, quality: int32) -> contents: string"
)
EncodePng = Op(
    "EncodePng(image: T, *, compression: int = -1, T: uint8 | uint16 = uint8) -> contents: string"
)


@EncodeJpeg.shape
@EncodeJpegVariableQuality.shape
@EncodePng.shape
def _encoded_shape(image: Fact, *quality: Fact) -> Dims:
    if 0 in dims.with_rank(image.dims, 3):
        raise ValueError("Invalid image provided: it is empty")
    return ()


def _as_jpeg(xp: Namespace, image: Array, quality: int, attrs: dict[str, Any]) -> Array:
    allowed = {"": (1, 3), "grayscale": (1,), "rgb": (3,)}[attrs["format"]]
    xp.check(
        image.shape[2] in allowed,
        f"image must have {' or '.join(map(str, allowed))} channels, got shape {image.shape}",
    )
    xp.check(0 <= quality <= 100, f"quality must be in [0,100], got {quality}")
    data = images.encode_jpeg(
        image,
        (attrs["density_unit"], attrs["x_density"], attrs["y_density"]),
        quality=max(quality, 1),
        progressive=attrs["progressive"],
        optimize=attrs["optimize_size"],
        subsampling="4:2:0" if attrs["chroma_downsampling"] and image.shape[2] > 1 else "4:4:4",
        xmp=attrs["xmp_metadata"].encode(),
    )
    return np.array(data, object)


EncodeJpeg.numpy(lambda xp, image, *, quality, op: _as_jpeg(xp, image, quality, op.attrs))


@EncodeJpegVariableQuality.numpy
def _as_jpeg_of_quality(xp: Namespace, image: Array, quality: Array) -> Array:
    defaults = {name: attr.default for name, attr in EncodeJpeg.schema.attrs.items()}
    return _as_jpeg(xp, image, int(quality), defaults)


@EncodePng.numpy
def _as_png(xp: Namespace, image: Array, *, compression: int) -> Array:
    xp.check(image.shape[2] <= 4, f"image must have 1, 2, 3, or 4 channels, got {image.shape[2]}")
    xp.check(-1 <= compression <= 9, f"compression should be in [-1,9], got {compression}")
    return np.array(images.encode_png(image, compression), object)


def encode_jpeg(
    image: Any,
    format: str = "",
    quality: int = 95,
    progressive: bool = False,
    optimize_size: bool = False,
    chroma_downsampling: bool = True,
    density_unit: str = "in",
    x_density: int = 300,
    y_density: int = 300,
    xmp_metadata: str = "",
    name: str | None = None,
) -> Tensor:
    """The contents of a JPEG file, from one or three channels."""
    return EncodeJpeg(
        image,
        format=format,
        quality=quality,
        progressive=progressive,
        optimize_size=optimize_size,
        chroma_downsampling=chroma_downsampling,
        density_unit=density_unit,
        x_density=x_density,
        y_density=y_density,
        xmp_metadata=xmp_metadata,
        name=name,
    )


def encode_png(image: Any, compression: int = -1, name: str | None = None) -> Tensor:
    """The contents of a PNG file, from one to four channels of uint8 or uint16."""
    return EncodePng(image, compression=compression, name=name)
