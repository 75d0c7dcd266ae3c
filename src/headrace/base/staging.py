"""Names for files that are not yet fit to be read, which tell whose they are."""

import os
import platform
import re
import zlib

SUFFIX = r"\.staged[0-9a-f]+_\d+_[0-9a-f]+"


def new_suffix() -> str:
    return f".staged{_machine()}_{os.getpid()}_{os.urandom(4).hex()}"


def is_staged(path: str) -> bool:
    return bool(re.search(SUFFIX, os.path.basename(path)))


def owner_is_dead(suffix: str) -> bool:
    """Whether the suffix was made on this machine, by a process that has ended since."""
    machine, process, _ = suffix.removeprefix(".staged").split("_")
    if machine != _machine() or int(process) == os.getpid():
        return False
    import psutil

    return not psutil.pid_exists(int(process))


def _machine() -> str:
    """Differs wherever process ids mean something else, as in another container."""
    namespace = os.readlink("/proc/self/ns/pid") if os.path.exists("/proc/self/ns/pid") else ""
    return f"{zlib.crc32((platform.node() + namespace).encode()):08x}"
