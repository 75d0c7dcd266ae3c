"""`tf.app`."""

from headrace.base.app import run
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__, lazy={"flags": "headrace.tf:flags"})
