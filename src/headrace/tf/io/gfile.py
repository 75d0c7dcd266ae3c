"""`tf.io.gfile`."""

from headrace.base.files import copy, exists, remove, rename, stat, walk
from headrace.base.files import is_directory as isdir
from headrace.base.files import list_directory as listdir
from headrace.base.files import make_directories as makedirs
from headrace.base.files import make_directory as mkdir
from headrace.base.files import remove_tree as rmtree
from headrace.base.gfile import GFile, glob
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
