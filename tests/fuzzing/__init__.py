"""The parsers of files and messages, as targets for a fuzzer.

A target is a function of some bytes and an empty folder. It returns for whatever gives a result or
one of the errors that are documented, and raises for anything else. `tests/fuzz.py` drives the
targets with atheris, and `tests/test_fuzzing.py` with a few seeded mutations.
"""

from fuzzing.targets import TARGETS

__all__ = ["TARGETS"]
