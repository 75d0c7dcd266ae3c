"""The public names of TensorFlow 1.15."""

from headrace.tf._lazy import public_module
from headrace.tf._names.array import *
from headrace.tf._names.control import *
from headrace.tf._names.debugging import *
from headrace.tf._names.graph import *
from headrace.tf._names.linalg import *
from headrace.tf._names.math import *
from headrace.tf._names.random import *
from headrace.tf._names.variables import *

__version__ = VERSION = "1.15.5"

__getattr__ = public_module(__name__)
