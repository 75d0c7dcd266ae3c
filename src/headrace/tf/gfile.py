"""`tf.gfile`."""

from headrace.base.gfile import (
    Copy,
    DeleteRecursively,
    Exists,
    FastGFile,
    GFile,
    Glob,
    IsDirectory,
    ListDirectory,
    MakeDirs,
    MkDir,
    Open,
    Remove,
    Rename,
    Stat,
    Walk,
)
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
