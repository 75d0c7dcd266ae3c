"""Published image classifiers, with the variable names of their released checkpoints."""

from headrace.lib.contrib.slim.nets import inception_v3, resnet_utils, resnet_v1, resnet_v2, vgg

inception = inception_v3

__all__ = ["inception", "inception_v3", "resnet_utils", "resnet_v1", "resnet_v2", "vgg"]
