"""`tf.keras.initializers`."""

from headrace.keras.weights import RandomNormal, RandomUniform, TruncatedNormal
from headrace.layers.arguments import describe as serialize
from headrace.layers.arguments import initializer as get
from headrace.tf._lazy import public_module
from headrace.variables.initializers import (
    Constant,
    Identity,
    Initializer,
    Ones,
    Orthogonal,
    VarianceScaling,
    Zeros,
    he_normal,
    he_uniform,
    lecun_normal,
    lecun_uniform,
)
from headrace.variables.initializers import GlorotNormal as glorot_normal
from headrace.variables.initializers import GlorotUniform as glorot_uniform

constant, identity, ones, orthogonal, zeros = Constant, Identity, Ones, Orthogonal, Zeros
normal = random_normal = RandomNormal
uniform = random_uniform = RandomUniform
truncated_normal = TruncatedNormal

__getattr__ = public_module(__name__)
