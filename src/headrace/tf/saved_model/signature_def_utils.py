"""`tf.saved_model.signature_def_utils`."""

from headrace.lib.train.saved_model.signatures import (
    build_signature_def,
    classification_signature_def,
    is_valid_signature,
    predict_signature_def,
    regression_signature_def,
)
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
