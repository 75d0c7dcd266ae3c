"""`tf.flags`: absl's flags, which here parse the command line when one is first read."""

import functools
import sys
from collections.abc import Callable
from typing import Any

import absl.app  # defines the standard flags, such as --verbosity
import absl.flags

# A flag belongs to the module that called DEFINE_*, not to the wrappers here.
absl.flags.disclaim_key_flags()
# Programs from before TensorFlow took on absl's logging often have a --log_dir of their own.
absl.flags.FLAGS["log_dir"].allow_override = True

_OLD_KEYWORDS = {"flag_name": "name", "default_value": "default", "docstring": "help"}


class _ParsedOnFirstUse:
    """Stands for absl's `FLAGS`, so that a program may read flags without calling `app.run`."""

    def __getattribute__(self, name: str) -> Any:
        values = absl.flags.FLAGS
        if name == "_parse_flags":  # as it was called until 1.4
            return lambda args=None: values([sys.argv[0], *args] if args else sys.argv, True)[1:]
        if name in values and not values.is_parsed():
            # Flags that are defined later, or by another parser, must not stop the program.
            values(sys.argv, known_only=True)
        return getattr(values, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(absl.flags.FLAGS, name, value)

    def __delattr__(self, name: str) -> None:
        delattr(absl.flags.FLAGS, name)

    def __call__(self, *args: Any, **kwargs: Any) -> list[str]:
        return absl.flags.FLAGS(*args, **kwargs)

    def __getitem__(self, name: str) -> Any:
        return absl.flags.FLAGS[name]

    def __setitem__(self, name: str, flag: Any) -> None:
        absl.flags.FLAGS[name] = flag

    def __contains__(self, name: str) -> bool:
        return name in absl.flags.FLAGS

    def __iter__(self) -> Any:
        return iter(absl.flags.FLAGS)

    def __len__(self) -> int:
        return len(absl.flags.FLAGS)

    def __dir__(self) -> list[str]:
        return dir(absl.flags.FLAGS)

    def __str__(self) -> str:
        return str(absl.flags.FLAGS)


FLAGS: Any = _ParsedOnFirstUse()


def _with_old_keywords(define: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(define)
    def define_flag(*args: Any, **kwargs: Any) -> Any:
        return define(*args, **{_OLD_KEYWORDS.get(key, key): kwargs[key] for key in kwargs})

    return define_flag


DEFINE_string = _with_old_keywords(absl.flags.DEFINE_string)
DEFINE_integer = _with_old_keywords(absl.flags.DEFINE_integer)
DEFINE_float = _with_old_keywords(absl.flags.DEFINE_float)
DEFINE_boolean = DEFINE_bool = _with_old_keywords(absl.flags.DEFINE_boolean)
