"""Whether Headrace may change settings that belong to the whole process.

It may where it stands in for TensorFlow: under `headrace run`, and after `headrace.install()`.
Imported as a library, it leaves its host's settings alone.
"""

_is_ours = False


def claim() -> None:
    global _is_ours
    _is_ours = True


def is_ours() -> bool:
    return _is_ours
