"""`tf.contrib.tensorboard.plugins.projector`."""

from headrace.formats.protos import EmbeddingInfo, ProjectorConfig, SpriteMetadata
from headrace.lib.contrib.projector import visualize_embeddings
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
