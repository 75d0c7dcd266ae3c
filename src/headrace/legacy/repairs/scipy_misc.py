"""The image functions of `scipy.misc` as of SciPy 1.1, on Pillow."""

from typing import Any

import numpy as np
from PIL import Image

_FILTERS = {
    "nearest": Image.Resampling.NEAREST,
    "lanczos": Image.Resampling.LANCZOS,
    "bilinear": Image.Resampling.BILINEAR,
    "bicubic": Image.Resampling.BICUBIC,
    "cubic": Image.Resampling.BICUBIC,
}


def bytescale(data: Any, cmin: Any = None, cmax: Any = None, high: int = 255, low: int = 0) -> Any:
    """Stretch `cmin..cmax`, by default all of `data`, over `low..high`. Bytes stay as they are."""
    if data.dtype == np.uint8:
        return data
    if not 0 <= low <= high <= 255:
        raise ValueError(f"bytescale needs 0 <= low <= high <= 255, not {low} and {high}.")
    least = data.min() if cmin is None else cmin
    span = float(data.max() if cmax is None else cmax) - float(least)
    if span < 0:
        raise ValueError("`cmax` should be larger than `cmin`.")
    stretched = (data - float(least)) * ((high - low) / (span or 1)) + low
    return (stretched.clip(low, high) + 0.5).astype(np.uint8)


def fromimage(im: Any, flatten: bool = False, mode: str | None = None) -> Any:
    if mode is None and im.mode == "P":
        mode = "RGBA" if "transparency" in im.info else "RGB"
    if mode is not None:
        im = im.convert(mode)
    if flatten or im.mode == "1":
        im = im.convert("F" if flatten else "L")
    return np.array(im)


def toimage(
    arr: Any,
    high: int = 255,
    low: int = 0,
    cmin: Any = None,
    cmax: Any = None,
    pal: Any = None,
    mode: str | None = None,
    channel_axis: int | None = None,
) -> Image.Image:
    data = np.asarray(arr)
    if data.ndim == 3 and channel_axis is None:
        channel_axis = next((data.shape.index(n) for n in (3, 4) if n in data.shape), None)
    if data.ndim != 2 and (data.ndim != 3 or channel_axis is None):
        raise ValueError(
            f"'arr' does not have a suitable array shape for any mode: {data.shape}. "
            "An image has two axes, or a third of 3 or 4 channels."
        )
    if data.ndim == 3:
        pixels = np.moveaxis(bytescale(data, cmin, cmax, high, low), channel_axis or 0, -1)
        mode = mode or ("RGB" if pixels.shape[2] == 3 else "RGBA")
        if Image.getmodebands(mode) != pixels.shape[2]:
            raise ValueError(f"Mode {mode} does not suit {pixels.shape[2]} channels.")
        return Image.frombytes(mode, pixels.shape[1::-1], pixels.tobytes())
    if mode == "F":
        return Image.fromarray(data.astype(np.float32))
    if mode == "1":
        return Image.fromarray(data > high)
    if mode == "I":
        least, most = data.min() if cmin is None else cmin, data.max() if cmax is None else cmax
        stretched = (data * 1.0 - least) * (high - low) / (most - least) + low
        return Image.fromarray(stretched.astype(np.int32))
    if mode not in (None, "L", "P"):
        raise ValueError(f"Mode {mode} does not suit an array of two axes.")
    image = Image.fromarray(bytescale(data, cmin, cmax, high, low))
    if pal is not None or mode == "P":
        colours = np.arange(256).repeat(3) if pal is None else np.asarray(pal)
        image.putpalette(colours.astype(np.uint8).tobytes())
    return image


def imread(name: Any, flatten: bool = False, mode: str | None = None) -> Any:
    with Image.open(name) as image:
        return fromimage(image, flatten, mode)


def imsave(name: Any, arr: Any, format: str | None = None) -> None:
    toimage(arr, channel_axis=2).save(name, format)


def imresize(arr: Any, size: Any, interp: str = "bilinear", mode: str | None = None) -> Any:
    """`size` is a percentage, a fraction, or a height and a width."""
    image = toimage(arr, mode=mode)
    if np.ndim(size) == 0:
        factor = size / 100 if isinstance(size, int | np.integer) else size
        size = (image.height * factor, image.width * factor)
    return fromimage(image.resize((int(size[1]), int(size[0])), _FILTERS[interp]))


def imrotate(arr: Any, angle: float, interp: str = "bilinear") -> Any:
    return fromimage(toimage(arr).rotate(angle, _FILTERS[interp]))
