"""`tf.image`."""

from headrace.lib.early import images as _early
from headrace.ops.array import extract_image_patches
from headrace.ops.image import *
from headrace.ops.image import per_image_standardization as per_image_whitening
from headrace.ops.image import resize_image_with_crop_or_pad as resize_with_crop_or_pad
from headrace.ops.image import transpose as transpose_image
from headrace.ops.random import random_crop
from headrace.tf._lazy import public_module

resize = resize_images = _early.resize_images

__getattr__ = public_module(__name__)
