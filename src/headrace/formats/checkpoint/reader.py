"""What the readers of both formats share: finding names, and joining the parts of a tensor."""

from __future__ import annotations

import abc
import functools
import hashlib
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from headrace.base import dtypes, errors, files, suggestions
from headrace.formats.checkpoint import layout
from headrace.formats.checkpoint.slices import Part

_Window = tuple[Any, ...]

_NUMPY_RANK = 64
#: Memory for more values than this is taken only if the files are large enough to hold them.
_TRUSTED_COUNT = 1 << 20


class Reader(abc.ABC):
    """The tensors of a checkpoint."""

    prefix: str

    @abc.abstractmethod
    def names(self) -> list[str]:
        """The tensors' names, sorted. A partitioned variable appears once."""

    @abc.abstractmethod
    def __contains__(self, name: str) -> bool: ...

    @abc.abstractmethod
    def dtype(self, name: str) -> dtypes.DType: ...

    @abc.abstractmethod
    def shape(self, name: str) -> tuple[int, ...]: ...

    @abc.abstractmethod
    def _parts(self, name: str) -> list[tuple[Part, Any]]:
        """Each stored part, and what `_load` needs to find it."""

    @abc.abstractmethod
    def _load(self, name: str, stored: Any, into: np.ndarray) -> None: ...

    @abc.abstractmethod
    def _stored_bytes(self) -> int:
        """The size of all the values, as the files themselves show it."""

    @abc.abstractmethod
    def _telling_entries(self) -> Mapping[bytes, bytes]:
        """What is in memory already, and holds the values or their checksums."""

    @functools.cached_property
    def digest(self) -> str:
        """The same, in any process, for readers of one save, or of saves with the same values."""
        digest = hashlib.sha256()
        for key, value in sorted(self._telling_entries().items()):
            digest.update(b"%d %d %b" % (len(key), len(value), key))
            digest.update(value)
        return digest.hexdigest()

    def _corrupt(self, what: str) -> errors.OpError:
        return errors.DataLossError.of(f"The checkpoint {self.prefix} is corrupt: {what}.")

    def _dtype_of(self, name: str, number: int) -> dtypes.DType:
        try:
            return dtypes.as_dtype(number).base_dtype
        except TypeError:
            raise self._corrupt(f"{name!r} has the unknown type {number}") from None

    def keys_by_variable_name(self) -> dict[str, str]:
        """In an object-based checkpoint, where each variable is stored."""
        return {}

    def read(self, name: str) -> np.ndarray:
        """A new array with the whole tensor, joined from its parts if it was partitioned."""
        shape = self.shape(name)
        return self.read_slice(name, [0] * len(shape), shape)

    def read_slice(self, name: str, offsets: Sequence[int], shape: Sequence[int]) -> np.ndarray:
        """The part of that shape at `offsets`, however the tensor was partitioned when saved."""
        overlaps = self._overlaps(name, offsets, shape)
        result = np.empty(shape, self.dtype(name).numpy)
        for part, stored, in_result, in_part in overlaps:
            target = result[in_result]
            if target.shape == part.shape and target.flags.c_contiguous:
                self._load(name, stored, target)
            else:
                self._load(name, stored, source := np.empty(part.shape, result.dtype))
                target[...] = source[in_part]
        return result

    def verify(self, name: str, offsets: Sequence[int], shape: Sequence[int]) -> None:
        """Raise whatever `read_slice` would, keeping nothing."""
        self.read_slice(name, offsets, shape)

    def _known(self, name: str) -> str:
        if name not in self:
            nearest = ", ".join(nearest_names(name, self.names()))
            raise errors.NotFoundError.of(
                f"Key {name} not found in checkpoint {self.prefix}."
                + (f" Nearest names: {nearest}." if nearest else "")
            )
        return name

    def _overlaps(
        self, name: str, offsets: Sequence[int], shape: Sequence[int]
    ) -> list[tuple[Part, Any, _Window, _Window]]:
        """The stored parts that a wanted one needs, with where they meet in that and in them."""
        if not (dtype := self.dtype(name)).is_numpy_compatible:
            raise errors.UnimplementedError.of(
                f"Cannot read {name!r} from {self.prefix}: it is a {dtype.name}."
            )
        if len(claimed := self.shape(name)) > _NUMPY_RANK or math.prod(filter(None, claimed)) >> 58:
            raise self._corrupt(f"{name!r} has the impossible shape {list(claimed)}")
        whole, start, size = (np.array(v, np.int64) for v in (self.shape(name), offsets, shape))
        if not len(start) == len(size) == len(whole) or any(
            (start < 0) | (size < 0) | (start + size > whole)
        ):
            raise errors.InvalidArgumentError.of(
                f"A part of shape {size.tolist()} at {start.tolist()} does not lie within "
                f"{name!r}, which has shape {whole.tolist()} in {self.prefix}."
            )
        found, filled = [], 0
        for part, stored in self._parts(name):
            if not _lies_within(part):
                raise self._corrupt(f"a part of {name!r} is not within its shape")
            corner = np.array(part.offsets, np.int64)
            low = np.maximum(start, corner)
            high = np.minimum(start + size, corner + np.array(part.shape, np.int64))
            if all(low < high):
                windows = _window(low - start, high - start), _window(low - corner, high - corner)
                found.append((part, stored, *windows))
                filled += math.prod((high - low).tolist())
        if filled != math.prod(shape):
            raise errors.InvalidArgumentError.of(
                f"Does not have sufficient slices for partitioned tensor {name} in {self.prefix}: "
                f"its saved parts hold {filled} of the {math.prod(shape)} values asked for."
            )
        if filled > _TRUSTED_COUNT and filled > self._stored_bytes():
            raise self._corrupt(f"its files are too small for the {filled} values of {name!r}")
        return found


def _lies_within(part: Part) -> bool:
    return len(set(map(len, part))) == 1 and all(
        0 <= start <= start + size <= whole for whole, start, size in zip(*part, strict=True)
    )


def _window(low: np.ndarray, high: np.ndarray) -> _Window:
    return (*map(slice, low, high), ...)  # the ellipsis keeps a scalar an array


def nearest_names(name: str, names: Sequence[str]) -> list[str]:
    """Up to three names that may be meant: the same under another scope, or else similar ones."""
    rescoped = [n for n in names if n.endswith("/" + name) or name.endswith("/" + n)]
    return sorted(rescoped, key=len)[-3:] or suggestions.nearest(name, names)


def shared_prefix(path: str) -> str:
    """The prefix of the V2 checkpoint of which `path` is a file; any other path as it is."""
    return re.sub(r"\.(index|meta|data-\d{5}-of-\d{5})$", "", path)


def why_absent(prefix: str) -> str:
    """Advice for someone who took `prefix` for a checkpoint."""
    if shared_prefix(prefix) != prefix:
        return f"Pass the prefix that its files share: {shared_prefix(prefix)}"
    if files.is_directory(prefix):
        return "That is a folder; tf.train.latest_checkpoint gives the prefix of its newest."
    return f"There is no {layout.index_path(prefix)}"
