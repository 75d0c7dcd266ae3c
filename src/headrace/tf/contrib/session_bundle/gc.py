"""`tf.contrib.session_bundle.gc`."""

from headrace.lib.contrib.session_bundle import Path, largest_export_versions
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
