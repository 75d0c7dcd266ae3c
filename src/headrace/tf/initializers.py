"""`tf.initializers`."""

from headrace.lib.variables import global_variables_initializer as global_variables
from headrace.lib.variables import local_variables_initializer as local_variables
from headrace.lib.variables import tables_initializer
from headrace.lib.variables import variables_initializer as variables
from headrace.lib.variables.initializers import Constant as constant
from headrace.lib.variables.initializers import GlorotNormal as glorot_normal
from headrace.lib.variables.initializers import GlorotUniform as glorot_uniform
from headrace.lib.variables.initializers import Identity as identity
from headrace.lib.variables.initializers import Ones as ones
from headrace.lib.variables.initializers import Orthogonal as orthogonal
from headrace.lib.variables.initializers import RandomNormal as random_normal
from headrace.lib.variables.initializers import RandomUniform as random_uniform
from headrace.lib.variables.initializers import TruncatedNormal as truncated_normal
from headrace.lib.variables.initializers import UniformUnitScaling as uniform_unit_scaling
from headrace.lib.variables.initializers import VarianceScaling as variance_scaling
from headrace.lib.variables.initializers import Zeros as zeros
from headrace.lib.variables.initializers import he_normal, he_uniform, lecun_normal, lecun_uniform
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__, {"tables_initializer": "headrace.lib.lookup"})
