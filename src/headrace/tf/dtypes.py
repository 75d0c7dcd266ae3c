"""Element types, and conversions between them."""

from headrace.base.dtypes import QUANTIZED_DTYPES
from headrace.ops.math import cast, complex, saturate_cast
from headrace.ops.strings import as_string
from headrace.tf._lazy import public_module
from headrace.tf._names.dtypes import *

__getattr__ = public_module(__name__)
