"""`tf.contrib.session_bundle.exporter`."""

from headrace.lib.contrib.session_bundle import (
    Exporter,
    classification_signature,
    generic_signature,
    gfile_copy_callback,
    regression_signature,
)
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
