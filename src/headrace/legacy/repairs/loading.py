"""`np.load`, which once read pickled objects by default, and those that Python 2 wrote."""

import contextlib
import pickle
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib import format as npy

from headrace.legacy.repairs import report

# Bound now, since programs replace `np.load` with a function that calls the old one.
_load: Callable[..., Any] = np.load
_POSITIONAL = ("mmap_mode", "allow_pickle", "fix_imports", "encoding")


def load(file: Any, *args: Any, **kwargs: Any) -> Any:
    """Unless the call gives `allow_pickle`, it unpickles arrays and plain containers alone."""
    if len(args) > len(_POSITIONAL) or not kwargs.keys().isdisjoint(_POSITIONAL[: len(args)]):
        return _load(file, *args, **kwargs)  # for its error
    given = dict(zip(_POSITIONAL, args, strict=False)) | kwargs
    start = file.tell() if hasattr(file, "read") else None

    def reopen() -> Any:
        if start is None:
            return open(file, "rb")
        file.seek(start)
        return contextlib.nullcontext(file)

    def read(encoding: str) -> Any:
        if start is not None:
            file.seek(start)
        return _load(file, **given | {"encoding": encoding})

    loaded = _read_as_before(read, reopen, given)
    if isinstance(loaded, np.lib.npyio.NpzFile):
        loaded.__class__ = _OldArchive
        vars(loaded)["_given"] = given
    return loaded


class _OldArchive(np.lib.npyio.NpzFile):
    """Its members are read when they are asked for."""

    _given: dict[str, Any]

    def __getitem__(self, key: str) -> Any:
        archive: Any = self

        def read(encoding: str) -> Any:
            archive.pickle_kwargs["encoding"] = encoding
            return np.lib.npyio.NpzFile.__getitem__(self, key)

        def reopen() -> Any:
            return archive.zip.open(key if key in archive.zip.namelist() else f"{key}.npy")

        return _read_as_before(read, reopen, self._given)


def _read_as_before(read: Callable[[str], Any], reopen: Callable[[], Any], given: Any) -> Any:
    def attempt(encoding: str) -> Any:
        try:
            return read(encoding)
        except ValueError as error:
            if "allow_pickle" in given or "allow_pickle" not in str(error):
                raise
        with reopen() as file:
            return _unpickle(file, encoding)

    try:
        return attempt(given.get("encoding", "ASCII"))
    except Exception as error:
        if "encoding" in given or not isinstance(error.__cause__ or error, UnicodeError):
            raise
    report("numpy.load(encoding=)", "Python 2 wrote this file; reading it as latin1")
    return attempt("latin1")


def _unpickle(file: Any, encoding: str) -> Any:
    """The objects in an .npy file, or in a bare pickle."""
    from headrace.legacy.repairs.unpickling import Unpickler

    start = file.tell()
    is_npy = file.read(len(npy.MAGIC_PREFIX)) == npy.MAGIC_PREFIX
    file.seek(start)
    if is_npy:
        is_first = npy.read_magic(file) == (1, 0)
        (npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0)(file)
    try:
        value = Unpickler(file, encoding).load()
    except (LookupError, TypeError, AttributeError, EOFError, pickle.UnpicklingError) as error:
        name = getattr(file, "name", file)
        raise pickle.UnpicklingError(f"Failed to interpret file {name!r} as a pickle") from error
    report("numpy.load", "it refuses pickles by default now; reading arrays and plain containers")
    return value
