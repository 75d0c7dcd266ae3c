"""`tf.flags`."""

from absl.flags import *

from headrace.base.flags import (
    FLAGS,
    DEFINE_bool,
    DEFINE_boolean,
    DEFINE_float,
    DEFINE_integer,
    DEFINE_string,
)
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__, {"_FlagValues": "headrace.base.flags:_ParsedOnFirstUse"})
