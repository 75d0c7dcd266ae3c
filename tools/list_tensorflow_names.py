"""Write the list of TensorFlow 1.15's names that Headrace consults when a name is missing.

    TENSORFLOW_PYTHON tools/list_tensorflow_names.py

A line holds a module and its names: all public ones for the public modules and contrib, and the
sub-modules for internal packages. This file runs on Python 3.7.
"""

import pkgutil
from pathlib import Path
from types import ModuleType

import tensorflow as tf

OUTPUT = Path(__file__).resolve().parent.parent / "src/headrace/tf/_tensorflow_names.txt"
FUTURE_IMPORTS = {"absolute_import", "division", "print_function"}
NOT_DESCENDED = {"tensorflow.compat.v1", "tensorflow.compat.v2", "tensorflow.pywrap_tensorflow"}
INTERNAL_PACKAGES = ["contrib", "core", "examples", "python", "tools"]
DEEPEST_CONTRIB = 3  # as in tensorflow.contrib.slim.nets


def add_public_names(listing, path, module, ancestors=()):
    names = {name for name in dir(module) if not name.startswith("_")} - FUTURE_IMPORTS
    listing.setdefault(path, set()).update(names)
    for name in sorted(names - set(INTERNAL_PACKAGES)):
        child = getattr(module, name, None)
        if is_public_module(f"{path}.{name}", child) and child not in ancestors:
            add_public_names(listing, f"{path}.{name}", child, (*ancestors, module))


def is_public_module(path, module):
    """False for the modules that another merely imported for its own use."""
    if not isinstance(module, ModuleType) or path in NOT_DESCENDED:
        return False
    dir(module)  # a lazy module loads
    if path.startswith("tensorflow.contrib."):
        return path.count(".") <= DEEPEST_CONTRIB and ".contrib." in module.__name__
    return "tensorflow" in module.__name__ and ".flags." not in path


def add_submodules(listing, path, folder):
    for module in pkgutil.iter_modules([str(folder)]):
        if not module.name.startswith(("_", "lib")) or module.name == "lib":
            listing.setdefault(path, set()).add(module.name)
            if module.ispkg:
                add_submodules(listing, f"{path}.{module.name}", folder / module.name)


def main():
    if tf.__version__ != "1.15.5":
        raise SystemExit(f"This needs TensorFlow 1.15.5, not {tf.__version__}.")
    listing = {"tensorflow": set(INTERNAL_PACKAGES)}
    add_public_names(listing, "tensorflow", tf)
    add_public_names(listing, "tensorflow.contrib", tf.contrib._load())
    root = Path(tf.sysconfig.get_lib())
    for package in INTERNAL_PACKAGES:
        add_submodules(listing, f"tensorflow.{package}", root / package)
    lines = [" ".join([path, *sorted(names)]) for path, names in sorted(listing.items()) if names]
    header = "# TensorFlow 1.15.5's modules and their names. See tools/list_tensorflow_names.py."
    OUTPUT.write_text("\n".join([header, *lines]) + "\n")


if __name__ == "__main__":
    main()
