"""Whether a compiled step on the CPU runs in its caller's thread, which saves waking two threads.

JAX makes that one choice for a whole process, as it starts.
"""

import functools

from headrace.base import process

_serves_peers = False


def note_serving() -> None:
    """A task that updates variables for others does better to reply while the update runs."""
    global _serves_peers
    _serves_peers = True


@functools.cache
def is_inline() -> bool:
    return process.is_ours() and not _serves_peers
