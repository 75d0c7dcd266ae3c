"""Recognises the errors that Python 2 code ends in under Python 3."""

import re

from headrace.legacy.python2 import detect, table
from headrace.legacy.python2.choice import failures
from headrace.legacy.python2.convert import parse

_NAMES = "|".join(failures.OLD_NAMES | failures.OLD_FUNCTIONS)
_MEMBERS = "|".join(failures.OLD_METHODS | {name.rpartition(".")[2] for name in table.REMOVED})
_LAZY = "map|zip|filter|range|dict_keys|dict_values|dict_items"
_MESSAGES = {
    NameError: rf"name '({_NAMES})' is",
    ImportError: rf"(named|import name) '({'|'.join(failures.OLD_MODULES)}|{_MEMBERS})'",
    AttributeError: rf"('({_LAZY})' object has no|(dict'.*|module .*) attribute '({_MEMBERS})')",
    TypeError: rf"'({_LAZY})'",
}


def suggests_python2(error: BaseException) -> bool:
    if isinstance(error, SyntaxError):
        return _is_python2_file(error.filename or "")
    patterns = (pattern for kind, pattern in _MESSAGES.items() if isinstance(error, kind))
    return any(re.search(pattern, str(error)) for pattern in patterns)


def _is_python2_file(path: str) -> bool:
    try:
        with open(path, "rb") as file:
            text = detect.decode(file.read())
        return detect.parse_as_python3(text, path) is None and parse(text, path)[1]
    except (OSError, SyntaxError, ValueError):
        return False
