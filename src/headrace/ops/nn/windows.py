"""The geometry of a sliding window, which convolution, pooling and morphology share."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from headrace.graph import Array, Fact, Namespace, Tensor
from headrace.graph.dims import Size
from headrace.native.lazy.sizes import largest

Ints = tuple[int, ...]
Pads = tuple[tuple[int, int], ...]

PADDING = "padding: 'SAME' | 'VALID'"


def is_running(fact: Fact) -> bool:
    """Whether a shape rule sees real inputs, and not those of a graph being built."""
    return not isinstance(fact, Tensor)


def output_size(
    size: Size, span: Size, stride: int, padding: str, added: int = 0, running: bool = False
) -> Size:
    """How many places a window that covers `span` takes along an axis, padded by `added`."""
    if stride < 1:
        raise ValueError(f"Stride must be > 0, but got {stride}")
    if size is not None and (padding == "SAME" or (span == 1 and not added)):
        return -(-size // stride)
    if size is None or span is None:
        return None
    room = size + added - span
    # An input that turns out just too short gives an empty result.
    if room < 0 and not (running and room > -2 * stride):
        raise ValueError(
            f"Negative dimension size caused by subtracting {span} from {size + added}: the "
            "window is larger than the input. Use 'SAME' padding or a smaller window"
        )
    return max(room // stride + 1, 0)


def _lacking(size: int, span: int, stride: int) -> int:
    """The padding that "SAME" adds to an axis."""
    beyond = (-(-size // stride) - 1) * stride + span - size
    return 0 if span == 1 else beyond if span >= stride else largest(beyond, 0)


def check_length(values: Sequence[int], rank: int, name: str) -> None:
    if len(values) != rank:
        raise ValueError(f"The {name} attribute must contain {rank} values, but has {len(values)}")


@dataclass(frozen=True)
class Window:
    """A window over an array of `shape`. Every field has an item for each axis of the array.

    A tap is one position within the window. Taps are numbered in row-major order.
    """

    shape: Ints
    size: Ints
    strides: Ints
    dilations: Ints
    pads: Pads

    @classmethod
    def of(
        cls,
        shape: Sequence[int],
        size: Sequence[int],
        strides: Sequence[int],
        padding: str | Pads,
        dilations: Sequence[int] | None = None,
    ) -> Window:
        dilations = dilations or [1] * len(shape)
        if isinstance(padding, str):
            missing = [
                _lacking(n, (k - 1) * d + 1, s) if padding == "SAME" else 0
                for n, k, s, d in zip(shape, size, strides, dilations, strict=True)
            ]
            padding = tuple((count // 2, count - count // 2) for count in missing)
        return cls(tuple(shape), tuple(size), tuple(strides), tuple(dilations), padding)

    @property
    def count(self) -> int:
        return math.prod(self.size)

    @functools.cached_property
    def spans(self) -> Ints:
        return tuple((k - 1) * d + 1 for k, d in zip(self.size, self.dilations, strict=True))

    @functools.cached_property
    def padded(self) -> Ints:
        return tuple(n + sum(pad) for n, pad in zip(self.shape, self.pads, strict=True))

    @functools.cached_property
    def out(self) -> Ints:
        axes = zip(self.padded, self.spans, self.strides, strict=True)
        return tuple(max((n - span) // s + 1, 0) for n, span, s in axes)

    @property
    def tiles(self) -> bool:
        """Whether the windows lie side by side, with no gap and no overlap."""
        axes = zip(self.size, self.strides, self.out, strict=True)
        return self.spans == self.size and all(k == s or n == 1 for k, s, n in axes)

    def offsets(self) -> Iterator[Ints]:
        """Where each tap of the first window lies in the padded array."""
        axes = zip(self.spans, self.dilations, strict=True)
        return itertools.product(*(range(0, span, d) for span, d in axes))

    def slices(self, offset: Ints) -> tuple[slice, ...]:
        """What a tap sees of the padded array."""
        axes = zip(offset, self.out, self.strides, strict=True)
        return tuple(slice(start, start + max((n - 1) * s + 1, 0), s) for start, n, s in axes)

    def pad(self, xp: Namespace, x: Array, fill: Any = 0) -> Array:
        if self.padded == self.shape:
            return x
        if xp.traced:
            return xp.lax.pad(x, x.dtype.type(fill), [(*pad, 0) for pad in self.pads])
        padded = np.full(self.padded, fill, x.dtype)
        self.crop(xp, padded)[...] = x
        return padded

    def crop(self, xp: Namespace, x: Array) -> Array:
        """The inverse of `pad`. Where `x` stops short of the end, zeros follow."""
        axes = zip(x.shape, self.shape, self.pads, strict=True)
        lacking = [(0, max(low + n - have, 0)) for have, n, (low, _) in axes]
        if any(high for _, high in lacking):
            x = xp.pad(x, lacking)
        kept = zip(self.shape, self.pads, strict=True)
        return x[tuple(slice(low, low + n) for n, (low, _) in kept)]

    def taps(self, xp: Namespace, x: Array, fill: Any = 0) -> Iterator[Array]:
        """For each tap, what it sees from every place of the window: an array of shape `out`."""
        padded = self.pad(xp, x, fill)
        for offset in self.offsets():
            slices = self.slices(offset)
            if xp.traced and 0 not in self.out:
                yield xp.lax.slice(padded, offset, [s.stop for s in slices], self.strides)
            else:
                yield padded[slices]

    def spread(self, xp: Namespace, piece: Callable[[int], Array], dtype: Any) -> Array:
        """The transpose of `taps`: add `piece(tap)`, of shape `out`, to what each tap sees."""
        if 0 in self.out:
            return xp.zeros(self.shape, dtype)
        if xp.traced:
            return self.crop(xp, self._interleaved(xp, piece, dtype))
        result = np.zeros(self.padded, dtype)
        for tap, offset in enumerate(self.offsets()):
            result[self.slices(offset)] += piece(tap)
        return self.crop(xp, result)

    def _interleaved(self, xp: Namespace, piece: Callable[[int], Array], dtype: Any) -> Array:
        """`spread` without strided writes: elements a stride apart are summed as one array."""
        lengths = [-(-n // s) for n, s in zip(self.padded, self.strides, strict=True)]
        phases: dict[Ints, list[Array]] = {}
        for tap, offset in enumerate(self.offsets()):
            shifts, phase = zip(*map(divmod, offset, self.strides), strict=True)
            axes = zip(shifts, self.out, lengths, strict=True)
            pads = [(shift, length - n - shift, 0) for shift, n, length in axes]
            phases.setdefault(phase, []).append(xp.lax.pad(piece(tap), dtype.type(0), pads))

        def merged(phase: Ints) -> Array:
            axis = len(phase)
            if axis == len(lengths):
                terms = phases.get(phase) or [xp.zeros(lengths, dtype)]
                return functools.reduce(operator.add, terms)
            parts = [merged((*phase, step)) for step in range(self.strides[axis])]
            if len(parts) == 1:
                return parts[0]
            shape = parts[0].shape
            return xp.stack(parts, axis + 1).reshape(*shape[:axis], -1, *shape[axis + 1 :])

        return merged(())

    def split(self, xp: Namespace, x: Array, fill: Any = 0) -> Array:
        """For a window that `tiles`: `x` with each axis split in two, the place and the tap."""
        used = tuple(slice(n * k) for n, k in zip(self.out, self.size, strict=True))
        return self.pad(xp, x, fill)[used].reshape(self.split_shape)

    def join(self, xp: Namespace, x: Array) -> Array:
        """The transpose of `split`, for an `x` that broadcasts to `split_shape`."""
        whole = [n * k for n, k in zip(self.out, self.size, strict=True)]
        return self.crop(xp, xp.broadcast_to(x, self.split_shape).reshape(whole))

    @property
    def split_shape(self) -> Ints:
        return tuple(itertools.chain(*zip(self.out, self.size, strict=True)))

    @property
    def tap_axes(self) -> Ints:
        """The axes of `split_shape` that run within a window."""
        return tuple(range(1, 2 * len(self.shape), 2))

    def first_maximum(self, xp: Namespace, values: Iterator[Array]) -> Array:
        """For each place, the number of the first tap whose value is the greatest."""
        number = np.int8 if self.count <= 128 else np.int32
        best = next(values)
        winner = xp.zeros(best.shape, number)
        for tap, value in enumerate(values, 1):
            # Taps only rise, so a maximum does for a select, which NumPy is slow at.
            winner = xp.maximum(winner, (value > best) * number(tap))
            best = xp.maximum(best, value)
        return winner


def lowest(dtype: np.dtype) -> Any:
    """What pads an array whose maximum is taken."""
    return np.iinfo(dtype).min if dtype.kind in "iu" else -np.inf
