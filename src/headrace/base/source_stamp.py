"""Tells one copy of Headrace's source from another: an upgrade, or any edit of a checkout."""

import hashlib
import os

_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


def _take() -> bytes:
    stamps, folders = [], [_PACKAGE]
    try:
        while folders:
            with os.scandir(folders.pop()) as entries:
                for entry in entries:
                    if entry.name.endswith(".py"):
                        status = entry.stat()
                        stamps.append((entry.path, status.st_size, status.st_mtime_ns))
                    elif entry.is_dir() and entry.name != "__pycache__":
                        folders.append(entry.path)
    except OSError:  # it is being replaced, or is in an archive
        return os.urandom(32)
    return hashlib.sha256(repr(sorted(stamps)).encode()).digest()


AT_IMPORT = _take()


def still_holds() -> bool:
    """If not, this process may have loaded modules of two versions."""
    return _take() == AT_IMPORT
