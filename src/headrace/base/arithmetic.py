"""Has NumPy compute as TensorFlow and XLA do: without warnings, and with denormals read as zero.

Both of those set the processor to flush denormals while their kernels run, and XLA cannot be told
not to. The setting belongs to the thread, and is put back after each call.
"""

from __future__ import annotations

import contextvars
import ctypes
import functools
import importlib
import platform
import sys
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Environment = ctypes.c_uint32 * 8  # C's fenv_t, at its largest
_X86, _ARM = 0x8040, 1 << 24
#: Which word of it holds the flags that flush, and those flags.
_FLAGS = {
    ("linux", "x86_64"): (7, _X86),
    ("linux", "aarch64"): (0, _ARM),
    ("darwin", "x86_64"): (1, _X86),
    ("darwin", "arm64"): (2, _ARM),
}.get((sys.platform, platform.machine()))

_USUAL, _FLUSHING = _Environment(), _Environment()
_get: Callable[[Any], Any] = id
_set: Callable[[Any], Any] = id
#: For generated code, the addresses of those two and of the flushing environment.
ADDRESSES = 0, 0, 0
if _FLAGS:
    _library = ctypes.PyDLL("libm.so.6" if platform.libc_ver()[0] == "glibc" else None)
    _get, _set = _library.fegetenv, _library.fesetenv
    _get(_USUAL)
    _get(_FLUSHING)
    _FLUSHING[_FLAGS[0]] |= _FLAGS[1]
    ADDRESSES = (
        ctypes.cast(_library.fegetenv, ctypes.c_void_p).value or 0,
        ctypes.cast(_library.fesetenv, ctypes.c_void_p).value or 0,
        ctypes.addressof(_FLUSHING),
    )


#: Which of the wrappers below the thread is inside. In the program's own code it is None.
wrapper: contextvars.ContextVar[str | None] = contextvars.ContextVar("wrapper", default=None)


def _wrapper(name: str, environment: Any) -> Callable[[_Function], _Function]:
    quiet = contextvars.Context()
    quiet.run(np.seterr, all="ignore")
    quiet.run(wrapper.set, name)

    def call(function: Callable[..., Any], *arguments: Any) -> Any:
        before = _Environment()
        _get(before)
        try:  # with `finally`, an interrupt could come between the call and the repair
            _set(environment)
            result = quiet.copy().run(function, *arguments)
            _set(before)
        except BaseException:
            _set(before)
            raise
        return result

    return lambda function: function if wrapper.get() is name else functools.partial(call, function)  # type: ignore[return-value]


#: `flushing(function)(*arguments)` runs, at once, kernels that XLA might run instead.
flushing = _wrapper("flushing", _FLUSHING)
#: Turns off only the warnings. It is for the rest, since imports and new threads would go on
#: flushing.
quietly = _wrapper("quietly", _USUAL)


@functools.cache
def library(name: str) -> Any:
    """Imports a module from inside a kernel."""
    return quietly(importlib.import_module)(name)
