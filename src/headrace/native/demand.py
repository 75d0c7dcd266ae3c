"""Whether a process has had enough to do to repay loading LLVM. It goes by counts alone."""

from __future__ import annotations

#: In elements. Loading takes about as long as NumPy's slower functions do for this many.
_REPAYING = 1 << 18
_EACH_CALL = 1 << 12
_asked = 0
is_met = False


def add(elements: int) -> bool:
    """Counts a call of an op that also has a plain form, and gives `is_met`."""
    global _asked, is_met
    _asked += elements + _EACH_CALL
    is_met |= _asked >= _REPAYING
    return is_met
