"""Showing text that came from a file, so that a terminal obeys none of it."""

import re

# Control codes but for the tab and the line feed, the marks that reorder a line, and the stand-ins
# for bytes that are not UTF-8.
_ACTIVE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def escape_controls(text: str) -> str:
    """The text with its control codes spelt out. It keeps its lines."""
    return _ACTIVE.sub(lambda match: ascii(match[0])[1:-1], text)


def one_line(text: str) -> str:
    """The text with all that is not printable spelt out, line ends too."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
