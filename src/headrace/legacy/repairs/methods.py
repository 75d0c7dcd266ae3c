"""Gives classes back their removed methods, which only the program's own code can see."""

import functools
import sys
from collections.abc import Callable
from types import ModuleType, SimpleNamespace
from typing import Any

from headrace.legacy.own_code import is_own_namespace
from headrace.legacy.repairs import report, table


def _itemset(array: Any, *arguments: Any) -> None:
    *index, value = arguments
    where = index[0] if len(index) == 1 else tuple(index) or 0
    (array if isinstance(where, tuple) else array.flat)[where] = value


def _assert_subset(case: Any, subset: Any, dictionary: Any, msg: Any = None) -> None:
    case.assertEqual({key: dictionary[key] for key in subset if key in dictionary}, subset, msg)


# Today's name of the method, or a function.
_STAND_INS: dict[str, str | Callable[..., Any]] = {
    "itemset": _itemset,
    "newbyteorder": lambda array, order="S": array.view(array.dtype.newbyteorder(order)),
    "ptp": lambda array, *args, **kwargs: sys.modules["numpy"].ptp(array, *args, **kwargs),
    "tostring": "tobytes",
    "isAlive": "is_alive",
    "getchildren": lambda element: list(element),
    "getiterator": lambda element, tag=None: list(element.iter(tag)),
    "assert_": "assertTrue",
    "assertAlmostEquals": "assertAlmostEqual",
    "assertDictContainsSubset": _assert_subset,
    "assertEquals": "assertEqual",
    "assertItemsEqual": "assertCountEqual",
    "assertNotAlmostEquals": "assertNotAlmostEqual",
    "assertNotEquals": "assertNotEqual",
    "assertNotRegexpMatches": "assertNotRegex",
    "assertRaisesRegexp": "assertRaisesRegex",
    "assertRegexpMatches": "assertRegex",
    "failIf": "assertFalse",
    "failIfEqual": "assertNotEqual",
    "failUnless": "assertTrue",
    "failUnlessEqual": "assertEqual",
    "failUnlessRaises": "assertRaises",
}


def describe(name: str) -> str:
    stand_in = _STAND_INS[name]
    return "it was removed; using " + (stand_in if isinstance(stand_in, str) else "Headrace's own")


def _bind(instance: Any, owner: type, name: str) -> Any:
    report(f"{owner.__name__}.{name}", describe(name))
    stand_in = _STAND_INS[name]
    if isinstance(stand_in, str):
        return getattr(instance, stand_in)
    return functools.partial(stand_in, instance)


def holder(instance: Any, name: str) -> Any:
    """What has the attribute `name`, for a compiled class, to which nothing can be added."""
    module, kind = table.COMPILED_METHODS[name]
    owner: Any = getattr(sys.modules.get(module), kind, ())
    # NumPy 2 keeps some as properties that only raise.
    if isinstance(instance, owner) and not callable(getattr(type(instance), name, None)):
        return SimpleNamespace(**{name: _bind(instance, owner, name)})
    return instance


class _OldMethod:
    def __init__(self, owner: type, name: str) -> None:
        self._owner, self._name = owner, name

    def __get__(self, instance: Any, kind: Any = None) -> Any:
        if instance is None:
            return self
        if not is_own_namespace(sys._getframe(1).f_globals):
            raise AttributeError(f"{kind.__name__!r} object has no attribute {self._name!r}")
        return _bind(instance, self._owner, self._name)


def restore(module: ModuleType) -> None:
    for name, (home, kind) in table.METHODS.items():
        if home == module.__name__ and not hasattr(owner := getattr(module, kind), name):
            setattr(owner, name, _OldMethod(owner, name))
