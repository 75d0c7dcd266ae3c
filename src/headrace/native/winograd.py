"""Convolutions of stride one by Winograd's method, and their filters' gradients.

A block of tiles is transformed, multiplied at each point and transformed back while it is in the
cache. A filter is `[panels, height, width, channels, columns of a panel]`, and so is its gradient.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from headrace.native import loops, memory, panels, pool, spectra, target
from headrace.native.code import BYTE, INT
from headrace.native.kernels import kernel
from headrace.native.lazy.sizes import example, same
from headrace.native.panels import MOST_ROWS, Tile
from headrace.native.spectra import Scheme, Words
from headrace.native.translator import routine

#: The spectra of a block stay in the second cache, unless too few tiles would then share a filter.
_BLOCK_BYTES, _FEWEST_TILES, _MOST_TILES = 256 << 10, 2 * MOST_ROWS, 96
#: So many columns are multiplied before they are transformed.
_CHUNK = 64
_FAR_BYTES = 4 << 20


class Geometry(NamedTuple):
    images: Any
    height: Any
    width: Any
    channels: Any
    out_height: Any
    out_width: Any
    columns: Any
    top: Any
    left: Any

    def tiles(self, schemes: tuple[Scheme, Scheme]) -> tuple[Any, Any]:
        """Of one image, down and across."""
        down, across = (scheme.outputs for scheme in schemes)
        return (self.out_height + (down - 1)) // down, (self.out_width + (across - 1)) // across


class _Job(NamedTuple):
    """The words of a task. They go on with a `Geometry`, and then a sequel."""

    input: Any
    #: Its spectrum, unless there is a `filter_transform`.
    filter: Any
    output: Any
    #: A number that is not finite clears it, since that would reach the rest of its tile.
    flag: Any
    tiles_down: Any
    tiles_across: Any
    #: The work is divided into groups of chunks of columns, and each of those into strips of tiles.
    groups: Any
    strips: Any
    block: Any
    chunk: Any
    points: Any
    taps_down: Any
    taps_across: Any
    outputs_down: Any
    outputs_across: Any
    input_transform: Any
    filter_transform: Any
    output_transform: Any
    wide: Any
    narrow: Any


_SEQUEL = len(_Job._fields) + len(Geometry._fields)


def _pitch(count: Any, tile: Tile) -> Any:
    """An odd number of cache lines, so that rows do not meet in a few sets of the cache."""
    line = 64 // tile.dtype.itemsize
    return ((count + (line - 1)) // line | 1) * line


class _Room:
    """A thread's memory, and the transforms into and out of it."""

    def __init__(self, tile: Tile) -> None:
        words = [memory.arguments()[word] for word in range(_SEQUEL)]
        self.tile, self.size = tile, tile.dtype.itemsize
        self.job = job = _Job(*words[: len(_Job._fields)])
        self.shape = shape = Geometry(*words[len(_Job._fields) :])
        self.panel_size = job.points * shape.channels * tile.columns
        self.input_pitch, self.output_pitch = (
            _pitch(shape.channels, tile),
            _pitch(job.chunk + tile.lanes, tile),
        )
        self.input_step = _pitch(job.block * self.input_pitch, tile)
        self.output_step = _pitch(job.block * self.output_pitch, tile)
        table = (shape.channels + job.block + MOST_ROWS) * (8 // self.size)
        counts = [
            job.points * self.input_step,
            job.points * self.output_step,
            2 * self.panel_size * (job.filter_transform != 0),
            shape.channels + self.output_pitch,
            self.output_pitch,
            *[table] * 3,
        ]
        self.block, starts = memory.allocate(*(count * self.size for count in counts))
        self.inputs, self.outputs, self.filter, self.zeros, self.spare, *self.tables = starts
        self.zero_count = counts[3]

    def transform_input(self, first: Any, end: Any) -> None:
        job, shape = self.job, self.shape
        words = Words(
            job.input, shape.height, shape.width, shape.channels, shape.channels, job.tiles_down,
            job.tiles_across, job.outputs_down, job.outputs_across, shape.top, shape.left,
            self.zeros, self.inputs, self.input_pitch,
            self.input_step,
        )  # fmt: skip
        memory.invoke_with(job.input_transform, *words, bounds=(first, end))

    def transform_output(self, first: Any, end: Any, column: Any, width: Any, spare: Any) -> Any:
        job, shape = self.job, self.shape
        words = Words(
            job.output + column * self.size, shape.out_height, shape.out_width, shape.columns,
            width, job.tiles_down, job.tiles_across, job.outputs_down, job.outputs_across, 0, 0,
            spare, self.outputs, self.output_pitch,
            self.output_step,
        )  # fmt: skip
        return memory.invoke_with(job.output_transform, *words, bounds=(first, end))

    def transform_filter(self, column: Any, width: Any) -> Any:
        job, columns = self.job, self.tile.columns
        taps = job.taps_down, job.taps_across
        words = filter_words(
            job.filter, taps, self.shape.channels * columns, job.points, self.filter
        )
        panel = column // columns, (column + width + (columns - 1)) // columns
        return memory.invoke_with(job.filter_transform, *words, bounds=panel)


def filter_words(filters: Any, taps: Any, size: Any, points: Any, spectrum: Any) -> Words:
    """Each panel is an image of one tile, whose pixels have that size."""
    tiling = 1, 1, 0, 0, 0, 0
    return Words._make([filters, *taps, size, size, *tiling, 0, spectrum, points * size, size])


@routine
def _multiply(room: _Room, words: Any, spectrum: Any, width: Any, is_gradient: bool) -> None:
    """At each point. The filter's `spectrum` is the right side or, for its gradient, the result."""
    job, tile, size = room.job, room.tile, room.size
    for point in range(job.points):
        for column in range(0, width, tile.columns):
            own = (
                column // tile.columns * room.panel_size
                + point * room.shape.channels * tile.columns
            )
            filters, outputs = (
                spectrum + own * size,
                room.outputs + (point * room.output_step + column) * size,
            )
            words[panels.LEFT] = room.inputs + point * room.input_step * size
            words[panels.RIGHT] = outputs if is_gradient else filters
            words[panels.RESULT] = filters if is_gradient else outputs
            panels.multiply(words, min(tile.columns, width - column), job.wide, job.narrow, tile)


@routine
def _follow(room: _Room, first: Any, end: Any, column: Any, width: Any) -> None:
    """The sequel, for each line of pixels that those tiles have."""
    job, shape, sequel = room.job, room.shape, memory.arguments()[_SEQUEL:]
    for line in range(first // job.tiles_across, (end - 1) // job.tiles_across + 1):
        image, down = divmod(line, job.tiles_down)
        left = max(first - line * job.tiles_across, 0) * job.outputs_across
        right = min((end - line * job.tiles_across) * job.outputs_across, shape.out_width)
        top = down * job.outputs_down
        high = min(job.outputs_down, shape.out_height - top)
        pixel, is_whole = (
            (image * shape.out_height + top) * shape.out_width,
            right - left == shape.out_width,
        )
        for y in range(1 if is_whole else high):
            count = (right - left) * (high if is_whole else 1)
            loops.follow(sequel, pixel + y * shape.out_width + left, count, column, width)


@routine
def _tiles(room: _Room, tiles: Any, chunks: Any, filters: Any, is_gradient: bool) -> Any:
    """Gives whether a result is not finite."""
    job, shape, tile = room.job, room.shape, room.tile
    left_rows, depths, result_rows = [memory.at(table, INT) for table in room.tables]
    words, is_spoilt = panels.new_words(), 0
    words[panels.LEFT_ROWS], words[panels.DEPTHS], words[panels.RESULT_ROWS] = room.tables
    words[panels.RIGHT_STEP] = room.output_pitch if is_gradient else tile.columns
    block = panels.even_share(tiles[1] - tiles[0], job.block, 1 if is_gradient else tile.rows)
    for first in range(tiles[0], tiles[1], block):
        end = min(first + block, tiles[1])
        rows, depth = (
            (shape.channels, end - first) if is_gradient else (end - first, shape.channels)
        )
        panels.count_out(left_rows, rows, 1 if is_gradient else room.input_pitch)
        panels.count_out(depths, depth, room.input_pitch if is_gradient else 1)
        panels.count_out(result_rows, rows, tile.columns if is_gradient else room.output_pitch)
        words[panels.ROWS], words[panels.DEPTH] = rows, depth
        words[panels.ADDS] = first - tiles[0] if is_gradient else 0
        room.transform_input(first, end)
        for chunk in range(chunks[0], chunks[1]):
            column = chunk * job.chunk
            rest = shape.columns - column
            width = rest if rest < job.chunk + tile.lanes else job.chunk
            shared = filters + column // tile.columns * room.panel_size * room.size
            spectrum = room.filter if job.filter_transform else shared
            if is_gradient:
                room.transform_output(first, end, column, width, room.zeros)
                if (
                    first == tiles[0] and width % tile.columns
                ):  # no product reaches the last columns
                    last = memory.at(spectrum, tile.dtype)[
                        width // tile.columns * room.panel_size :
                    ]
                    memory.clear(last, room.panel_size)
            elif job.filter_transform:
                room.transform_filter(column, width)
            _multiply(room, words, spectrum, width, is_gradient)
            if not is_gradient:
                is_spoilt |= room.transform_output(first, end, column, width, room.spare)
                if memory.arguments()[_SEQUEL]:
                    _follow(room, first, end, column, width)
            elif job.filter_transform:
                is_spoilt |= room.transform_filter(column, width)
    return is_spoilt


@kernel
def _convolve(start: Any, stop: Any, *, tile: Tile, is_gradient: bool) -> Any:
    """For a gradient, each strip has a spectrum of its own, and none may be empty."""
    room = _Room(tile)
    if not room.block:
        return 1
    job, shape = room.job, room.shape
    memory.clear(memory.at(room.zeros, tile.dtype), room.zero_count)
    tiles, unit = shape.images * job.tiles_down * job.tiles_across, 1 if is_gradient else tile.rows
    units, chunks = (tiles + (unit - 1)) // unit, (shape.columns - tile.lanes) // job.chunk + 1
    spectrum_size = (shape.columns + (tile.columns - 1)) // tile.columns * room.panel_size
    at = start
    while at < stop:
        group, first = divmod(at, job.strips)
        last = first + 1 if is_gradient else min(first + stop - at, job.strips)
        own = units * first // job.strips * unit, min(units * last // job.strips * unit, tiles)
        columns = chunks * group // job.groups, chunks * (group + 1) // job.groups
        filters = job.filter + (first * spectrum_size * room.size if is_gradient else 0)
        if _tiles(room, own, columns, filters, is_gradient):
            memory.at(job.flag, BYTE)[0] = 0
        at += last - first
    memory.external("free", None, room.block)
    return 0


@kernel
def _transform_panels(start: Any, stop: Any, transform: Any, flag: Any) -> None:
    """The words go on with the transform's."""
    words = memory.stack(len(Words._fields), INT)
    memory.copy(words, memory.arguments()[3:], len(Words._fields))
    words[Words._fields.index("spectrum")] += start * memory.arguments()[2]
    if memory.invoke(transform, words, start, stop):
        memory.at(flag, BYTE)[0] = 0


class Plan:
    """How one convolution, or its filter's gradient, is divided."""

    def __init__(
        self, dtype: np.dtype, schemes: tuple[Scheme, Scheme], shape: Geometry, is_gradient: bool
    ) -> None:
        self._schemes, self._shape, self._is_gradient = schemes, shape, is_gradient
        self.tile = tile = panels.tile_for(dtype, target.current())
        self.points = math.prod(scheme.points for scheme in schemes)
        self._tiles = tiles = shape.images * math.prod(shape.tiles(schemes))
        self.panels = (shape.columns + (tile.columns - 1)) // tile.columns
        threads, count = pool.thread_count(), example(tiles)
        channels, columns = example(shape.channels), example(shape.columns)
        few = _MOST_TILES * (1 if is_gradient else 2)
        #: Whether each thread takes all the tiles at once, and transforms its own part of the
        #: filter, or of its gradient. The spectrum of that is then never whole.
        self.is_whole = count <= few and columns >= 2 * tile.columns
        self.is_whole &= type(tiles) is int or not is_gradient  # which must be one block
        self._chunk = tile.columns * max(
            min(_CHUNK, columns) // tile.columns * (not self.is_whole), 1
        )
        chunks = (columns - tile.lanes) // self._chunk + 1
        # Each block reads the spectrum of the filter, and for a gradient writes it too.
        is_far = self.points * channels * columns * dtype.itemsize > _FAR_BYTES
        fewest = _FEWEST_TILES * (1 + (is_gradient or is_far))
        fitting = _BLOCK_BYTES // (self.points * (channels + self._chunk) * dtype.itemsize)
        self._block = min(max(fitting // _FEWEST_TILES * _FEWEST_TILES, fewest), _MOST_TILES)
        if self.is_whole:
            self._block = (count // _FEWEST_TILES + 1) * _FEWEST_TILES
            self._groups, self.strips = min(threads, chunks), 1
        elif is_gradient:
            # Each strip has a spectrum to write, and each group the input to transform.
            self._groups = math.gcd(threads, chunks) if columns > 2 * _CHUNK else 1
            self.strips = min(max(min(threads // self._groups, count // fewest), 1), tiles)
        else:
            self._groups = max(min(threads * fewest // count, chunks), 1)
            self.strips = (tiles + (tile.rows - 1)) // tile.rows

    def _addresses(self) -> list[Any]:
        dtype, is_gradient = self.tile.dtype, self._is_gradient
        roles = ("input", False), ("filter", is_gradient), ("output", not is_gradient)
        has_rest = not same(self._shape.columns % self.tile.columns, 0)
        return [
            _convolve.entry(tile=self.tile, is_gradient=is_gradient),
            *(spectra.address(dtype, self._schemes, *role) for role in roles),
            panels.panel.entry(tile=self.tile),
            panels.panel.entry(tile=self.tile.narrow) if has_rest else 0,
        ]

    def launch(self, x: Any, filters: Any, y: Any, flag: Any) -> tuple[Any, Any, Any, list[Any]]:
        """The task, its count, its work, and its words, with no sequel."""
        task, to_input, to_filter, *others = self._addresses()
        shape, (down, across) = self._shape, self._schemes
        job = _Job(
            x, filters, y, flag, *shape.tiles(self._schemes), self._groups, self.strips,
            self._block, self._chunk, self.points, down.taps, across.taps, down.outputs,
            across.outputs, to_input, to_filter if self.is_whole else 0, *others,
        )  # fmt: skip
        work = (self._tiles + 8) * self.points * shape.channels * shape.columns // self.tile.lanes
        return task, self._groups * self.strips, work, [*job, *shape, 0]

    def filter_launch(
        self, filters: Any, spectrum: Any, flag: Any
    ) -> tuple[Any, Any, Any, list[Any]]:
        """Likewise, for the transform of all the filter, or back to all of its gradient."""
        size, taps = self._shape.channels * self.tile.columns, [s.taps for s in self._schemes]
        words = filter_words(filters, taps, size, self.points, spectrum)
        given = [self._addresses()[2], flag, words.tile_step * self.tile.dtype.itemsize, *words]
        return _transform_panels.entry(), self.panels, self.panels * size * self.points, given
