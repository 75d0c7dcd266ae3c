"""What ops do to the `Pictures` of an input pipeline; see `Op.on_pictures`."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from headrace.base import dtypes
from headrace.formats import images
from headrace.graph import Op, Operation
from headrace.graph.kernels import NUMPY
from headrace.native import demand, pixels
from headrace.native.code import FLOAT
from headrace.native.pictures import Pictures
from headrace.native.sources import Source
from headrace.ops.array import joining, padding, reshaping, reversing, shapes, slicing, strided
from headrace.ops.image import adjusting, codecs, resizing
from headrace.ops.math import arithmetic, casts, clipping, division


def _agreed(column: np.ndarray) -> Any:
    """As Python's numbers, or None if the records differ."""
    return column[0].tolist() if (column == column[:1]).all() else None


def _counted_back(x: Pictures, axis: Any, added: int = 0) -> int | None:
    rank = 3 + x.is_led + added
    return axis % rank - rank if isinstance(axis, int) and -rank <= axis < rank else None


shapes.Shape.on_pictures(lambda op, x: x.shapes.astype(op.outputs[0].dtype.numpy))
shapes.Rank.on_pictures(lambda op, x: np.full(len(x), 3 + x.is_led, np.int32))


@casts.Cast.on_pictures
def _converted(op: Operation, x: Pictures) -> Any:
    if op.attrs["DstT"] is dtypes.uint8 and x.form.dtype == FLOAT:
        return x.changed(_low_byte, [], is_mixing=False).as_bytes()
    return op.attrs["DstT"] is dtypes.float32 and x.as_floats()


def _low_byte(xp: Any, channel: Any) -> list[Any]:
    whole = xp.where(channel < 0.0, -xp.floor(-channel), xp.floor(channel))
    return [xp.where(xp.abs(whole) < 2.0**31, whole - xp.floor(whole / 256.0) * 256.0, 0.0)]


@reshaping.Transpose.on_pictures
def _transposed(op: Operation, x: Pictures, order: np.ndarray) -> Any:
    return _agreed(order) == ([0, 2, 1, 3] if x.is_led else [1, 0, 2]) and x.transposed()


@codecs.DecodeJpeg.on_pictures
@codecs.DecodePng.on_pictures
def _decoded_later(op: Operation, files: Any) -> Any:
    is_plain = op.outputs[0].dtype is dtypes.uint8 and op.attrs.get("ratio", 1) == 1
    if not (is_plain and isinstance(files, np.ndarray) and files.ndim == 1):
        return None
    found = [images.promised_shape(data, op.attrs["channels"]) for data in files]
    if not all(found) or not demand.add(sum(math.prod(shape) for shape in found)):
        return None
    decode = functools.partial(codecs.decode, NUMPY, channels=op.attrs["channels"], op=op)
    decoders = (functools.partial(decode, files[at, ...]) for at in range(len(files)))
    return Pictures.decoded_later(list(map(Source, found, decoders)))


@padding.Pad.on_pictures
def _not_padded(op: Operation, x: Pictures, paddings: np.ndarray) -> Any:
    return paddings.shape[1:] == (3 + x.is_led, 2) and not paddings.any() and x


@reshaping.ExpandDims.on_pictures
def _expanded(op: Operation, x: Pictures, axis: np.ndarray) -> Any:
    return not x.is_led and _counted_back(x, _agreed(axis), added=1) == -4 and x.led(True)


@reshaping.Squeeze.on_pictures
def _squeezed(op: Operation, x: Pictures) -> Any:
    axes = op.attrs["squeeze_dims"]
    drops_first = list(axes) == [0] if axes else (x.shapes[:, -3:] > 1).all()
    return x.is_led and drops_first and x.led(False)


@reshaping.Reshape.on_pictures
def _same_shape(op: Operation, x: Pictures, shape: np.ndarray) -> Any:
    result = x.led(shape.shape[1:] == (4,))
    return np.array_equal(result.shapes, shape) and result


@slicing.Slice.on_pictures
def _sliced(op: Operation, x: Pictures, begin: np.ndarray, size: np.ndarray) -> Any:
    if not begin.shape == size.shape == (whole := x.shapes).shape:
        return None
    size = np.where(size == -1, whole - begin, size)
    first, count = _agreed(begin[:, -1]), _agreed(size[:, -1])
    if first is None or count is None or not 0 <= first < first + count <= len(x.channels):
        return None
    if begin[:, :-3].any() or (size[:, :-3] != 1).any():
        return None
    window = x.windowed(begin[:, -3:-1], 1, size[:, -3:-1])
    return window and window.with_channels(x.channels[first : first + count])


@strided.StridedSlice.on_pictures
def _indexed(op: Operation, x: Pictures, *vectors: np.ndarray) -> Any:
    if any(vector.ndim != 2 for vector in vectors):
        return None
    masks, whole = strided.Masks.of(op), x.shapes
    facts = np.concatenate([whole, *vectors], 1)
    count = 1 if (facts == facts[0]).all() else len(x)
    spans, others = [], set()
    for shape, begin, end, strides in zip(whole[:count].tolist(), *vectors, strict=False):
        *leading, rows, columns, channels, _ = strided.numpy_key(shape, begin, end, strides, masks)
        if {type(rows), type(columns), type(channels)} != {slice}:
            return None
        picked = range(shape[-3])[rows], range(shape[-2])[columns]
        spans.append([(span.start, span.step, len(span)) for span in picked])
        others.add((np.empty(shape[:-3])[tuple(leading)].shape, x.channels[channels]))
    (leading, channels), *differing = others
    if differing or leading not in ((), (1,)):
        return None
    window = x.led(bool(leading)).windowed(*np.array(spans).transpose(2, 0, 1))
    return window and window.with_channels(channels)


@reversing.ReverseV2.on_pictures
def _flipped(op: Operation, x: Pictures, given: np.ndarray) -> Any:
    if not isinstance(listed := _agreed(given), list):
        return None
    axes = {_counted_back(x, axis) for axis in listed}
    if None in axes or len(axes) < len(listed):
        return None
    flips = np.array([-3 in axes, -2 in axes])
    window = x.windowed(flips * (x.sizes - 1), 1 - 2 * flips, x.sizes)
    return window and window.with_channels(x.channels[:: -1 if -1 in axes else 1])


@joining.Split.on_pictures
def _split(op: Operation, axis: np.ndarray, x: Pictures) -> Any:
    each, rest = divmod(len(x.channels), op.attrs["num_split"])
    if rest or _counted_back(x, _agreed(axis)) != -1:
        return None
    return [x.with_channels(x.channels[at : at + each]) for at in range(0, len(x.channels), each)]


@joining.ConcatV2.on_pictures
def _joined(op: Operation, *operands: Any) -> Any:
    *parts, axis = operands
    if {type(part) for part in parts} != {Pictures} or _counted_back(parts[0], _agreed(axis)) != -1:
        return None
    return functools.reduce(lambda first, second: first and first.beside(second), parts)


def _by_channel(x: Pictures, column: Any) -> np.ndarray | None:
    """A row for each picture, if this is one number for all its channels or one for each."""
    if not isinstance(column, np.ndarray) or column.ndim > 4 + x.is_led:
        return None
    width = column.shape[-1] if column.ndim > 1 else 1
    fits = column.size == len(x) * width and width in (1, len(x.channels))
    return column.reshape(len(x), width) if fits else None


def _arithmetic(definition: Op, function: Callable[..., Any], may_be_second: bool = True) -> None:
    changes = [
        lambda xp, channel, *amounts: [function(xp, channel, *amounts)],
        lambda xp, channel, amount: [function(xp, amount, channel)],
    ]

    @definition.on_pictures
    def rule(op: Operation, *operands: Any) -> Any:
        place = int(may_be_second and not isinstance(operands[0], Pictures))
        x, others = operands[place], operands[:place] + operands[place + 1 :]
        if not isinstance(x, Pictures) or x.form.dtype != FLOAT:
            return None
        amounts = [amount for other in others if (amount := _by_channel(x, other)) is not None]
        is_taken = len(amounts) == len(others) and (
            may_be_second or {a.ndim for a in others} == {1}
        )
        return is_taken and x.changed(changes[place], amounts, is_mixing=False)


for _op in arithmetic.Add, arithmetic.AddV2:
    _arithmetic(_op, lambda xp, x, y: x + y)
for _op in division.RealDiv, division.Div:
    _arithmetic(_op, lambda xp, x, y: x / y)
_arithmetic(arithmetic.Sub, lambda xp, x, y: x - y)
_arithmetic(arithmetic.Mul, lambda xp, x, y: x * y)
_arithmetic(arithmetic.Maximum, lambda xp, x, y: xp.maximum(x, y))
_arithmetic(arithmetic.Minimum, lambda xp, x, y: xp.minimum(x, y))
_arithmetic(
    clipping.ClipByValue,
    lambda xp, x, least, most: xp.maximum(xp.minimum(x, most), least),
    may_be_second=False,
)


def _recolored(change: Callable[..., Any], op: Operation, x: Pictures, amount: np.ndarray) -> Any:
    fits = len(x.channels) == 3 and amount.ndim == 1
    return fits and x.changed(change, [amount[:, None]], is_mixing=True)


adjusting.AdjustHue.on_pictures(functools.partial(_recolored, adjusting.turned))
adjusting.AdjustSaturation.on_pictures(functools.partial(_recolored, adjusting.saturated))
adjusting.AdjustContrast.on_pictures(
    lambda op, x, factor: factor.ndim == 1 and x.finished(pixels.contrast, factor[:, None])
)
adjusting.Standardize.on_pictures(
    lambda op, x: x.finished(pixels.standardize, np.zeros((len(x), 1)))
)


@resizing.ResizeBilinear.on_pictures
def _resized(op: Operation, x: Pictures, sizes: np.ndarray) -> Any:
    corners, centered = op.attrs["align_corners"], op.attrs["half_pixel_centers"]
    if not x.is_led or (corners and centered) or sizes.shape[1:] != (2,) or sizes.min() <= 0:
        return None
    shorter = (sizes > 1) & corners
    scales = (x.sizes - shorter).astype(FLOAT) / (sizes - shorter).astype(FLOAT)
    return x.resized(sizes, scales, 0.5 if centered else 0.0)
