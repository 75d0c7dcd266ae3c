"""Telling TensorBoard's projector which embeddings to show."""

from __future__ import annotations

import os
from typing import Any

from google.protobuf import text_format

from headrace.base import gfile


def visualize_embeddings(summary_writer: Any, config: Any) -> None:
    """Write a `ProjectorConfig` where TensorBoard looks for it, beside the writer's events."""
    if (logdir := summary_writer.get_logdir()) is None:
        raise ValueError("Summary writer must have a logdir")
    path = os.path.join(logdir, "projector_config.pbtxt")
    gfile.write_string_to_file(path, text_format.MessageToString(config))
