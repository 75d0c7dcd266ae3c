"""`tf.saved_model`."""

from headrace.lib.train.saved_model.builder import SavedModelBuilder as Builder
from headrace.lib.train.saved_model.builder import main_op_with_restore, simple_save
from headrace.lib.train.saved_model.constants import *
from headrace.lib.train.saved_model.loader import load, maybe_saved_model_directory
from headrace.lib.train.saved_model.loader import (
    maybe_saved_model_directory as contains_saved_model,
)
from headrace.lib.train.saved_model.signature_constants import *
from headrace.lib.train.saved_model.signatures import (
    build_signature_def,
    build_tensor_info,
    classification_signature_def,
    get_tensor_from_tensor_info,
    is_valid_signature,
    predict_signature_def,
    regression_signature_def,
)
from headrace.lib.train.saved_model.tag_constants import *
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
