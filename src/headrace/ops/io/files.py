"""Ops on whole files."""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from headrace.base import errors, files
from headrace.graph import Array, Context, Dims, Fact, Namespace, Op, Operation, Tensor, dims

# Not stateful, so that a function which reads a file can be batched. Its kernel takes the
# context, which keeps it from being folded.
ReadFile = Op("ReadFile(filename: string) -> contents: string", any_order=True).no_gradient()
WriteFile = Op("WriteFile(filename: string, contents: string)", stateful=True).no_gradient()
MatchingFiles = Op("MatchingFiles(pattern: string) -> filenames: string", stateful=True)
MatchingFiles.no_gradient()


@ReadFile.shape
@WriteFile.shape
def _scalars(*inputs: Fact) -> Dims:
    for fact in inputs:
        dims.with_rank(fact.dims, 0)
    return ()


@ReadFile.numpy
def _read(xp: Namespace, filename: Array, *, context: Context | None = None) -> Array:
    return np.array(files.read_bytes(filename.item()), object)


@WriteFile.numpy
def _write(xp: Namespace, filename: Array, contents: Array) -> None:
    files.make_directories(os.path.dirname(filename.item()))
    files.write_bytes(filename.item(), contents.item())


@MatchingFiles.shape
def _matches_shape(pattern: Fact) -> Dims:
    if pattern.dims is not None and len(pattern.dims) > 1:
        raise ValueError(f"Shape must be at most rank 1 but is rank {len(pattern.dims)}")
    return (None,)


@MatchingFiles.numpy
def _match(xp: Namespace, pattern: Array) -> Array:
    found = sorted(os.fsencode(path) for item in pattern.flat for path in _glob(item))
    return np.array(found, object)


def _glob(pattern: bytes) -> list[str]:
    try:
        return files.glob(pattern)
    except errors.NotFoundError as error:
        raise errors.NotFoundError.of(
            f"{error.message}, so no file matches {os.fsdecode(pattern)!r}."
        ) from None


def read_file(filename: Any, name: str | None = None) -> Tensor:
    """The whole content of a file, as one string."""
    return ReadFile(filename, name=name)


def write_file(filename: Any, contents: Any, name: str | None = None) -> Operation:
    """Replace a file's content, making its folder if need be."""
    return WriteFile(filename, contents, name=name)


def matching_files(pattern: Any, name: str | None = None) -> Tensor:
    """The sorted paths that match a pattern, or any of a vector of them."""
    return MatchingFiles(pattern, name=name)
