"""MNIST's IDX files: finding them as people have saved them, fetching the rest, decoding."""

import gzip
import math
import os
import struct
import zlib

import numpy as np

from headrace.base import files
from headrace.lib.contrib.datasets.base import download, is_web_page, shown

IMAGE_RANK = 3
LABEL_RANK = 1
_UNSIGNED_BYTES = 0x0800  # a file's magic number, less its rank


def decode(content: bytes, rank: int) -> np.ndarray:
    """The array in a file's bytes, whether or not they are still compressed."""
    try:
        while content.startswith(b"\x1f\x8b"):  # some servers compress it a second time
            content = gzip.decompress(content)
    except (EOFError, OSError, zlib.error) as error:
        raise ValueError(f"it is cut short or damaged ({error})") from None
    if is_web_page(content):
        raise ValueError("it is a web page, probably saved by a download that failed")
    if content.startswith(b"version https://git-lfs"):
        raise ValueError("it is a Git LFS pointer, which `git lfs pull` replaces with the data")
    header_size = 4 * (rank + 1)
    if len(content) < header_size:
        raise ValueError(f"it is cut short, at {len(content)} bytes")
    magic, *shape = struct.unpack_from(f">{rank + 1}I", content)
    if magic != _UNSIGNED_BYTES + rank:
        kind = "image" if rank == IMAGE_RANK else "label"
        raise ValueError(f"Invalid magic number {magic} in MNIST {kind} file")
    size, present = math.prod(shape), len(content) - header_size
    if present < size:
        raise ValueError(f"it is cut short, with {present} of its {size} values")
    return np.frombuffer(content, np.uint8, size, header_size).reshape(shape).copy()


def decode_file(content: bytes, rank: int, name: str) -> np.ndarray:
    print("Extracting", name)
    try:
        return decode(content, rank)
    except ValueError as error:
        raise ValueError(
            f"Cannot read {name}: {error}. Replace it, or delete it to have it downloaded again."
        ) from None


def obtain(folder: str, ranks: dict[str, int], source_url: str) -> list[np.ndarray]:
    """The array in each named file of `folder`, after downloading those that it lacks."""
    missing = [name for name in ranks if _find(folder, name) is None]
    for index, name in enumerate(missing):
        try:
            _fetch(source_url + name, os.path.join(folder, name), ranks[name])
        except OSError as error:
            raise OSError(
                f"{error} Get these MNIST files elsewhere and put them, compressed or not, in "
                f"{shown(folder)}: {', '.join(missing[index:])}"
            ) from None
    paths = [_find(folder, name) or name for name in ranks]
    return [
        decode_file(files.read_bytes(path), rank, path)
        for path, rank in zip(paths, ranks.values(), strict=True)
    ]


def _fetch(url: str, path: str, rank: int) -> None:
    download(url, path, check=lambda content: decode(content, rank))


def _find(folder: str, name: str) -> str | None:
    unzipped = name.removesuffix(".gz")
    dotted = unzipped.replace("-idx", ".idx")  # the name stored inside the original archives
    for candidate in (name, unzipped, dotted, f"{unzipped}/{unzipped}", f"{unzipped}/{dotted}"):
        path = os.path.join(folder, candidate)
        if files.exists(path) and not files.is_directory(path):
            return path
    return None
