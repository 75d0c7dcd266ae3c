"""`tf.flags`: absl's flags, which here parse the command line when one is first read."""

import functools
import inspect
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
        if name not in absl.flags.FLAGS:  # until 1.4, programs kept any setting here
            absl.flags.DEFINE(absl.flags.ArgumentParser(), name, None, "Set by the program.")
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


def _as_until_1_4(define: Callable[..., Any]) -> Callable[..., Any]:
    """Also takes the old keywords, and a default of another type, such as `inf` or `1e4`."""

    @functools.wraps(define)
    def define_flag(*args: Any, **kwargs: Any) -> Any:
        kwargs = {_OLD_KEYWORDS.get(key, key): kwargs[key] for key in kwargs}
        try:
            return define(*args, **kwargs)
        except absl.flags.IllegalFlagValueError:
            given = inspect.signature(define).bind(*args, **kwargs)
            default = given.arguments["default"]
            if isinstance(default, str) or {"lower_bound", "upper_bound"} & {*given.arguments}:
                raise
        given.arguments["default"] = None
        holder = define(*given.args, **given.kwargs)
        flag = given.arguments.get("flag_values", absl.flags.FLAGS)[holder.name]
        flag.default = flag.value = default
        return holder

    return define_flag


DEFINE_string = _as_until_1_4(absl.flags.DEFINE_string)
DEFINE_integer = _as_until_1_4(absl.flags.DEFINE_integer)
DEFINE_float = _as_until_1_4(absl.flags.DEFINE_float)
DEFINE_boolean = DEFINE_bool = _as_until_1_4(absl.flags.DEFINE_boolean)
