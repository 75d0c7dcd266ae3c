"""Images that are decoded only when they are used, so that their pixels are still in the cache."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from headrace.native import workers

#: Decoding this many bytes takes about twice as long as Python's lock is held for one image.
_BYTES_PER_THREAD = 1 << 14


class Source:
    """`decode` gives bytes of that shape: height, width and channels."""

    def __init__(self, shape: tuple[int, ...], decode: Callable[[], np.ndarray]) -> None:
        self.shape, self._decode = shape, decode
        self.uses = 0

    def pixels(self) -> np.ndarray:
        self.uses += 1
        pixels = np.ascontiguousarray(self._decode())
        if pixels.shape != self.shape or pixels.dtype != np.uint8:
            raise ValueError(f"The header promised bytes of shape {self.shape}.")
        return pixels


def for_each(sources: Sequence[Source], use: Callable[[int, np.ndarray], None]) -> None:
    """`use(index, pixels)`, on as many threads as their size repays."""
    height, width, depth = sources[len(sources) // 2].shape
    threads = 1 + height * width * depth // _BYTES_PER_THREAD
    workers.for_each(lambda index: use(index, sources[index].pixels()), len(sources), threads)
