"""`tf.keras.initializers`."""

from headrace.lib.keras.configs import serialize
from headrace.lib.keras.weights import RandomNormal, RandomUniform, TruncatedNormal
from headrace.lib.keras.weights import get_initializer as get
from headrace.lib.variables.initializers import (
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
from headrace.lib.variables.initializers import GlorotNormal as glorot_normal
from headrace.lib.variables.initializers import GlorotUniform as glorot_uniform
from headrace.tf._lazy import public_module

constant, identity, ones, orthogonal, zeros = Constant, Identity, Ones, Orthogonal, Zeros
normal = random_normal = RandomNormal
uniform = random_uniform = RandomUniform
truncated_normal = TruncatedNormal

__getattr__ = public_module(__name__)
