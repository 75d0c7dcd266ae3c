"""Runs TensorFlow 1.x programs, unmodified, compiled by JAX and XLA."""

import importlib
import sys
from typing import Any

from headrace.legacy.moved import FormerModuleFinder

__version__ = "0.1.0"

sys.meta_path.append(FormerModuleFinder())  # here, since a pickle may be what imports Headrace


def install() -> None:
    """Make `import tensorflow` give Headrace, here and in Python processes started from here."""
    from headrace.legacy import alias, children

    alias.install()
    children.pass_on_alias()


def load_ipython_extension(shell: Any) -> None:
    """`%load_ext headrace`: `install()`, and Colab's `%tensorflow_version`."""
    from headrace.legacy import notebook

    notebook.load(shell)


def __getattr__(name: str) -> Any:
    if name == "tf":
        return importlib.import_module("headrace.tf")
    if name == "to_jax":
        return importlib.import_module("headrace.runtime.xla.pure").to_jax
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
