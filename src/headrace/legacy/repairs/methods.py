"""Gives classes back their removed methods, which only the program's own code can see."""

import functools
import gc
import pkgutil
import sys
from collections.abc import Callable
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
_IMMUTABLE_TYPE = 1 << 8  # Py_TPFLAGS_IMMUTABLETYPE


def describe(name: str) -> str:
    stand_in = _STAND_INS[name]
    return "it was removed; using " + (stand_in if isinstance(stand_in, str) else "Headrace's own")


class _OldMethod:
    def __init__(self, owner: type, name: str) -> None:
        self._owner, self._name = owner, name

    def __get__(self, instance: Any, kind: Any = None) -> Any:
        if instance is None:
            return self
        if not is_own_namespace(sys._getframe(1).f_globals):
            raise AttributeError(f"{kind.__name__!r} object has no attribute {self._name!r}")
        report(f"{self._owner.__name__}.{self._name}", describe(self._name))
        stand_in = _STAND_INS[self._name]
        if isinstance(stand_in, str):
            return getattr(instance, stand_in)
        return functools.partial(stand_in, instance)


@functools.cache
def restore(package: str) -> None:
    for path, names in table.METHODS.get(package, {}).items():
        owner = pkgutil.resolve_name(path)
        for name in names.split():
            # NumPy 2 keeps some as properties that only raise.
            if not callable(getattr(owner, name, None)):
                _add(owner, name, _OldMethod(owner, name))


def _add(owner: type, name: str, value: Any) -> None:
    if not owner.__flags__ & _IMMUTABLE_TYPE:
        setattr(owner, name, value)
        return
    # A compiled class refuses `setattr`, and `image.tostring()` is in most old record writers.
    import ctypes

    (attributes,) = gc.get_referents(vars(owner))
    attributes[name] = value
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(owner))
