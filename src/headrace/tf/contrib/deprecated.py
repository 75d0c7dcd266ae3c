"""`tf.contrib.deprecated`."""

from headrace.lib.early.summaries import (
    audio_summary,
    histogram_summary,
    image_summary,
    merge_all_summaries,
    merge_summary,
    scalar_summary,
)
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
