"""`Pictures`: many images, as notes of how each is to be made from an array."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from headrace.native import rendering, sources
from headrace.native.code import BYTE, FLOAT
from headrace.native.kernels import address_of
from headrace.native.rendering import (
    ACROSS,
    ADDRESS,
    AXIS_WORDS,
    DEEP,
    DOWN,
    SIZE,
    START,
    STEP,
    WINDOW,
    WINDOW_WORDS,
    WORDS,
    Form,
    Recipe,
)
from headrace.native.sources import Source

MOST_CHANNELS = 4
#: A longer recipe would take too long to compile.
_MOST_VALUES = 160

#: One array whose first axis counts them, or a list.
Arrays = np.ndarray | list[np.ndarray]


@dataclasses.dataclass(eq=False)
class Pictures:
    """Each is `[height, width, channels]`, or if `is_led` a batch of one such. None is empty.

    Cropping, flipping, resizing and colouring them only changes the notes, for all at once. Then
    one pass makes each from the pixels that it needs.
    """

    form: Form
    table: np.ndarray
    amounts: np.ndarray
    is_led: bool
    #: What the table points into.
    owners: Any
    #: Or else, for each picture what is still to be decoded.
    encoded: Sequence[Source] = ()
    _arrays: Arrays | None = None
    _is_as_decoded: bool = False

    @staticmethod
    def of(arrays: Arrays) -> Pictures | None:
        """None unless they are all images of bytes or float32 with the same few channels."""
        first = arrays[0]
        dtype, leading, depth = first.dtype, first.shape[:-3], first.shape[-1]
        if dtype not in (BYTE, FLOAT) or first.ndim < 3 or leading not in ((), (1,)):
            return None
        table = np.zeros((len(arrays), WORDS), np.int64)
        if isinstance(arrays, list):
            if {(x.ndim, x.shape[:-3], x.shape[-1]) for x in arrays} != {
                (first.ndim, leading, depth)
            }:
                return None
            facts = np.array([(address_of(x), *x.strides[-3:], *x.shape[-3:-1]) for x in arrays])
        else:
            facts = np.array([(address_of(arrays), *first.strides[-3:], *first.shape[-3:-1])])
            table[:, ADDRESS] = np.arange(len(arrays)) * arrays.strides[0]
        if (
            not (0 < depth <= MOST_CHANNELS and facts[:, 4:].all())
            or (facts[:, 1:4] % dtype.itemsize).any()
        ):
            return None
        table[:, ADDRESS] += facts[:, 0]
        table[:, DOWN:WINDOW] = facts[:, 1:4] // dtype.itemsize
        notes = _whole(table, facts[:, 4:], depth, dtype)
        return Pictures(*notes, bool(leading), arrays, _arrays=arrays)

    @staticmethod
    def decoded_later(encoded: Sequence[Source]) -> Pictures | None:
        shapes = np.array([source.shape for source in encoded])
        depth = int(shapes[0, 2])
        if not shapes.all() or (shapes[:, 2] != depth).any() or depth > MOST_CHANNELS:
            return None
        table = np.zeros((len(encoded), WORDS), np.int64)
        table[:, DOWN], table[:, ACROSS], table[:, DEEP] = shapes[:, 1] * depth, depth, 1
        notes = _whole(table, shapes[:, :2], depth, BYTE)
        return Pictures(*notes, False, None, encoded, _is_as_decoded=True)

    def __len__(self) -> int:
        return len(self.table)

    @property
    def channels(self) -> tuple[int, ...]:
        """Their numbers in the last recipe."""
        return self.form.recipes[-1].channels

    @property
    def _window(self) -> int:
        return WINDOW + WINDOW_WORDS * bool(self.form.resize)

    @property
    def sizes(self) -> np.ndarray:
        """The height and width of each."""
        return self.table[:, self._window + SIZE : self._window + WINDOW_WORDS : AXIS_WORDS]

    @property
    def shapes(self) -> np.ndarray:
        shapes = np.empty((len(self), 4), np.int64)
        shapes[:, 0], shapes[:, 1:3], shapes[:, 3] = 1, self.sizes, len(self.channels)
        return shapes[:, 1 - self.is_led :]

    @property
    def is_full(self) -> bool:
        """Whether nothing more should be added to its recipe."""
        return self.form.recipes[-1].total > _MOST_VALUES

    def _but(self, table: Any = None, amounts: Any = None, **changes: Any) -> Pictures:
        table = self.table if table is None else table
        amounts = self.amounts if amounts is None else amounts
        form = self.form._replace(amounts=amounts.shape[1], **changes) if changes else self.form
        return Pictures(form, table, amounts, self.is_led, self.owners, self.encoded)

    def _with_recipe(self, recipe: Recipe, amounts: Any = None) -> Pictures:
        return self._but(amounts=amounts, recipes=(*self.form.recipes[:-1], recipe))

    def selected(self, indices: np.ndarray | slice) -> Pictures:
        chosen = self._but(self.table[indices], self.amounts[indices])
        chosen.encoded, chosen._is_as_decoded = _picked(self.encoded, indices), self._is_as_decoded
        return chosen

    def merged(self, other: Pictures, order: np.ndarray) -> Pictures | None:
        """Those at these places among its own and then the other's, if they are of one form."""
        if (self.form, self.is_led, not self.encoded) != (
            other.form,
            other.is_led,
            not other.encoded,
        ):
            return None
        table = np.concatenate([self.table, other.table])[order]
        amounts = np.concatenate([self.amounts, other.amounts])[order]
        encoded = _picked([*self.encoded, *other.encoded], order)
        return Pictures(
            self.form, table, amounts, self.is_led, (self.owners, other.owners), encoded
        )

    def led(self, is_led: bool) -> Pictures:
        return Pictures(self.form, self.table, self.amounts, is_led, self.owners, self.encoded)

    def as_floats(self) -> Pictures:
        return self._but(dtype=FLOAT)

    def as_bytes(self) -> Pictures:
        """The values must be whole numbers from 0 to 255."""
        return self._but(dtype=BYTE)

    def transposed(self) -> Pictures:
        """With rows and columns swapped."""
        if self.form.resize:
            return self.settled().transposed()
        table = self.table.copy()
        table[:, [DOWN, ACROSS]] = table[:, [ACROSS, DOWN]]
        table[:, WINDOW : WINDOW + WINDOW_WORDS] = np.roll(
            table[:, WINDOW : WINDOW + WINDOW_WORDS], AXIS_WORDS, 1
        )
        return self._but(table)

    def windowed(self, starts: Any, steps: Any, sizes: Any) -> Pictures | None:
        """Each broadcasts against `self.sizes`. None unless the windows fit and are not empty."""
        lasts = starts + (sizes - 1) * steps
        is_inside = (np.minimum(starts, lasts) >= 0) & (np.maximum(starts, lasts) < self.sizes)
        if not (is_inside & (sizes > 0) & (sizes <= self.sizes)).all():
            return None
        table = self.table.copy()
        axes = table[:, self._window : self._window + WINDOW_WORDS]
        axes[:, START::AXIS_WORDS] += starts * axes[:, STEP::AXIS_WORDS]
        axes[:, STEP::AXIS_WORDS] *= steps
        axes[:, SIZE::AXIS_WORDS] = sizes
        return self._but(table)

    def with_channels(self, channels: Sequence[int]) -> Pictures | None:
        """Some of `self.channels`."""
        recipe = self.form.recipes[-1]._replace(channels=tuple(channels))
        return self._with_recipe(recipe) if 0 < len(channels) <= MOST_CHANNELS else None

    def changed(self, change: Any, amounts: Sequence[np.ndarray], is_mixing: bool) -> Pictures:
        """By `change(xp, channel, *amounts)`, or if `is_mixing` `change(xp, *channels, *amounts)`.

        An amount has a row for each picture, of one number or else one for each channel.
        """
        recipe, depth = self.form.recipes[-1], len(self.channels)
        widths = [amount.shape[1] for amount in amounts]
        *firsts, count = itertools.accumulate(widths, initial=recipe.total)
        steps = [*range(self.form.amounts, self.form.amounts + sum(widths))]
        if is_mixing:
            calls = [(change, *self.channels, *firsts)]
        else:
            calls = [
                (
                    change,
                    channel,
                    *(first + at % n for first, n in zip(firsts, widths, strict=True)),
                )
                for at, channel in enumerate(self.channels)
            ]
        made = tuple(range(count, count + depth))
        recipe = Recipe(recipe.depth, (*recipe.steps, *steps, *calls), count + depth, made)
        return self._with_recipe(recipe, np.concatenate([self.amounts, *amounts], 1, dtype=FLOAT))

    def beside(self, other: Pictures) -> Pictures | None:
        """With the other's channels after its own, if both are from the same pixels."""
        (*earlier, own), (*others, theirs) = self.form.recipes, other.form.recipes
        shared = self.form.resize[1] + 2 if self.form.resize else 0
        if (
            (earlier, own.depth, self.is_led) != (others, theirs.depth, other.is_led)
            or (self.form.stored, self.form.resize) != (other.form.stored, other.form.resize)
            or self.encoded != other.encoded
            or not np.array_equal(self.table, other.table)
            or not np.array_equal(self.amounts[:, :shared], other.amounts[:, :shared])
        ):
            return None

        def moved(numbers: Sequence[int]) -> list[int]:
            return [n if n < own.depth else n + own.total - own.depth for n in numbers]

        steps = (
            step + self.form.amounts if isinstance(step, int) else (step[0], *moved(step[1:]))
            for step in theirs.steps
        )
        recipe = own._replace(
            steps=(*own.steps, *steps), total=own.total + theirs.total - own.depth
        )
        both = self._with_recipe(recipe, np.concatenate([self.amounts, other.amounts], 1))
        return both.with_channels([*own.channels, *moved(theirs.channels)])

    def resized(self, sizes: np.ndarray, scales: np.ndarray, half: float) -> Pictures:
        """Pixel `i` is blended from those around `(i + half) * scale - half`."""
        if self.form.resize:
            return self.settled().resized(sizes, scales, half)
        table = self.table.copy()
        table[:, WINDOW + WINDOW_WORDS + SIZE :: AXIS_WORDS] = sizes
        return self._but(
            table,
            np.concatenate([self.amounts, scales], 1),
            recipes=(*self.form.recipes, Recipe.unchanged(len(self.channels))),
            resize=(half, self.form.amounts),
            dtype=FLOAT,
        )

    def finished(self, finish: Callable[..., None], amounts: np.ndarray) -> Pictures:
        """Made now. `finish(image, size, depth, amount, out)` gets each while it is cached."""
        more = np.concatenate([self.amounts, amounts], 1, dtype=FLOAT)
        return _held(self._but(amounts=more, dtype=FLOAT)._rendered(finish))

    def settled(self) -> Pictures:
        """The same, with nothing left to do."""
        return _held(self.arrays())

    def arrays(self) -> Arrays:
        if self._arrays is None and self._is_as_decoded:
            decoded: list[Any] = [None] * len(self)
            sources.for_each(self.encoded, decoded.__setitem__)
            self._arrays = np.stack(decoded) if (self.sizes == self.sizes[0]).all() else decoded
        elif self._arrays is None:
            self._arrays = self._rendered()
        return self._arrays

    def array(self, index: int) -> np.ndarray:
        if self._arrays is None and self._is_as_decoded:
            return self.encoded[index].pixels()
        if self._arrays is None:
            return self.selected(slice(index, index + 1))._rendered()[0]
        return self._arrays[index]

    def _rendered(self, finish: Callable[..., None] | None = None) -> Arrays:
        shapes = self.shapes
        offsets = np.zeros(len(self) + 1, np.int64)
        shapes.prod(1).cumsum(out=offsets[1:])
        target = np.empty(offsets[-1], self.form.dtype)
        rendering.render(self.form, self.table, self.amounts, offsets, target, finish, self.encoded)
        if (shapes == shapes[0]).all():
            return target.reshape(len(self), *shapes[0].tolist())
        spans = zip(itertools.pairwise(offsets.tolist()), shapes.tolist(), strict=True)
        return [target[start:stop].reshape(shape) for (start, stop), shape in spans]


def _whole(
    table: np.ndarray, sizes: np.ndarray, depth: int, dtype: np.dtype
) -> tuple[Form, np.ndarray, np.ndarray]:
    """The notes of pictures that are just their sources. `table` has the strides."""
    if depth == 1:
        table[:, DEEP] = 1
    table[:, WINDOW + STEP :: AXIS_WORDS] = 1
    table[:, WINDOW + SIZE : WINDOW + WINDOW_WORDS : AXIS_WORDS] = sizes
    form = Form(dtype, (Recipe.unchanged(depth),), None, 0, dtype)
    return form, table, np.empty((len(table), 0), FLOAT)


def _picked(encoded: Sequence[Source], indices: np.ndarray | slice) -> Sequence[Source]:
    return np.array(encoded)[indices].tolist() if encoded else ()


def _held(arrays: Arrays) -> Pictures:
    pictures = Pictures.of(arrays)
    assert pictures is not None
    return pictures
