"""The usual forms of regular expression as programs, which spare a call of RE2 for each match.

RE2 has accepted the pattern, and says which characters each class has. It also takes whatever
pattern or string is left here.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from headrace.native import matching
from headrace.native.matching import AT_BOUNDARY, AT_END, AT_START, CHARACTER, FORK, JUMP, MARK

_FLAGS = re.compile(r"(?:\(\?[is]+\))?")
_CLASS = re.compile(
    r"\[\^?+\]?+(?:\[:\^?[a-z]+:\]|\\.|(?!\[:)[^\]\\])*+\]|\\[pPx]\{\^?\w+\}|\\[pP]\w|\\x\w\w"
    r"|\\[dDsSwWafnrtv_\W]|[^\\^$|?*+()\[{]",
    re.DOTALL,
)
_ASSERTION = re.compile(r"[$^]|\\[Azb]")
_OPENING = re.compile(r"\((?:\?:|(?!\?))")
_REPEAT = re.compile(r"(?:[?*+]|\{(0|[1-9][0-9]{0,2})(,(0|[1-9][0-9]{0,2})?)?\})(\??)")
_ASSERTIONS = {"^": AT_START, r"\A": AT_START, "$": AT_END, r"\z": AT_END, r"\b": AT_BOUNDARY}
_MOST_CLASSES, _MOST_STEPS, _MOST_GROUPS = 63, 4000, 100
#: Of instructions times bytes, which bounds the stack.
_MOST_STATES = 1 << 24


class _UnusualError(Exception):
    pass


class _Part(NamedTuple):
    steps: list[tuple[int, int, int]]
    may_be_empty: bool


class _Parser:
    def __init__(self, pattern: str) -> None:
        self._rest, self._groups, self._openings = pattern, 0, 0
        self._flags = self._take(_FLAGS)[0]
        #: The pattern of each, with its bit.
        self.classes: dict[str, int] = {}
        self.steps = self._choice().steps

    def _take(self, form: re.Pattern[str]) -> Any:
        if found := form.match(self._rest):
            self._rest = self._rest[found.end() :]
        return found

    def _choice(self) -> _Part:
        options = [self._sequence()]
        while self._rest.startswith("|"):
            self._rest = self._rest[1:]
            options.append(self._sequence())
        steps = options[-1].steps
        for first, _ in reversed(options[:-1]):
            steps = [(FORK, 1, len(first) + 2), *first, (JUMP, len(steps) + 1, 0), *steps]
        return _Part(steps, any(option.may_be_empty for option in options))

    def _sequence(self) -> _Part:
        steps, may_be_empty = [], True
        while self._rest[:1] not in ("", "|", ")"):
            part = self._repeated(self._item())
            steps += part.steps
            may_be_empty &= part.may_be_empty
            if len(steps) > _MOST_STEPS:
                raise _UnusualError
        return _Part(steps, may_be_empty)

    def _item(self) -> _Part:
        if found := self._take(_ASSERTION):
            return _Part([(_ASSERTIONS[found[0]], 0, 0)], True)
        if len(self.classes) < _MOST_CLASSES and (found := self._take(_CLASS)):
            bit = self.classes.setdefault(self._flags + found[0], 1 << len(self.classes))
            return _Part([(CHARACTER, bit, 0)], False)
        if self._openings == _MOST_GROUPS or not (found := self._take(_OPENING)):
            raise _UnusualError
        self._openings += 1
        self._groups += (is_group := found[0] == "(")
        mark, (steps, may_be_empty) = 2 * self._groups, self._choice()
        self._rest = self._rest[1:]
        if is_group and mark < matching.MARKS:
            steps = [(MARK, mark, 0), *steps, (MARK, mark + 1, 0)]
        return _Part(steps, may_be_empty)

    def _repeated(self, part: _Part) -> _Part:
        if not (found := self._take(_REPEAT)):
            return part
        if part.may_be_empty:
            raise _UnusualError
        least, comma, most, is_lazy = found.groups()
        if least is None:
            least, most = {"?": (0, 1), "*": (0, None), "+": (1, None)}[found[0][0]]
        elif not comma:
            most = least
        least, size = int(least), len(part.steps)

        def fork(onward: int, out: int) -> tuple[int, int, int]:
            return (FORK, out, onward) if is_lazy else (FORK, onward, out)

        if most is None:
            entry = [] if least else [(JUMP, size + 1, 0)]
            return _Part([*entry, *part.steps * max(least, 1), fork(-size, 1)], not least)
        steps = part.steps * least
        for left in range(int(most) - least, 0, -1):
            steps += [fork(1, left * (size + 1)), *part.steps]
        return _Part(steps, not least)


class Program:
    """Its methods also give the places of the strings that they left."""

    def __init__(self, parser: _Parser, is_whole: bool, compiled: Callable[[bytes], Any]) -> None:
        self._classes = [(compiled(text.encode()), bit) for text, bit in parser.classes.items()]
        steps = np.array([*parser.steps, *[(AT_END, 0, 0)] * is_whole, (matching.DONE, 0, 0)])
        forks = np.cumsum(steps[:, 0] == FORK)
        self._steps, self._forks = np.column_stack([steps, forks - 1]), int(forks[-1])
        self._masks = np.zeros(0, np.int64)

    @classmethod
    def of(cls, pattern: bytes, is_whole: bool, compiled: Callable[[bytes], Any]) -> Program | None:
        """`compiled` gives RE2's form of a pattern."""
        try:
            return cls(_Parser(pattern.decode()), is_whole, compiled)
        except (_UnusualError, UnicodeDecodeError):
            return None

    def matches(self, strings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        found, (_, sizes, *inputs) = np.zeros(len(strings), bool), self._prepared(strings)
        matching.match_each(strings, sizes, *inputs, found)
        return found, sizes < 0

    def replaced(
        self, strings: np.ndarray, template: Sequence[bytes | int], everywhere: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """`template` has text, and the numbers of groups."""
        words = [word for x in template for word in ([~x] if isinstance(x, int) else x)]
        results, (longest, sizes, *inputs) = np.empty_like(strings), self._prepared(strings, words)
        room = np.empty((longest + 1) * (len(words) + 1), np.uint8)
        rewriting = np.array(words, np.int64), everywhere, room
        matching.replace_each(strings, sizes, *inputs, *rewriting, results)
        return results, sizes < 0

    def _prepared(self, strings: np.ndarray, template: Sequence[int] = ()) -> tuple[Any, ...]:
        """The longest size, and the kernels' inputs."""
        sizes, unknown = np.empty(len(strings), np.int64), np.empty(4096, np.int64)
        masks, most = self._masks, _MOST_STATES // (len(self._steps) + len(template))
        while count := matching.survey(strings, masks, most, sizes, unknown):
            points = np.unique(unknown[:count]).tolist()
            masks = np.pad(masks, (0, max(points[-1] + 1 - len(masks), 0)))  # others may read it
            masks[points] = [self._mask(chr(point).encode()) for point in points]
            self._masks = masks
        longest = int(sizes.max(initial=0))
        tried = np.empty((longest + 1) * self._forks, np.uint8)
        stack = np.empty(2 * (longest + 1) * len(self._steps), np.int64)
        return longest, sizes, self._steps, masks, self._forks, tried, stack

    def _mask(self, character: bytes) -> int:
        return matching.KNOWN + sum(bit for form, bit in self._classes if form.fullmatch(character))
