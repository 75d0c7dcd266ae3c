"""The table of TensorFlow's internal modules. Every file in this folder adds its `PATHS` to it.

An entry maps an internal module to one source, or to a list of which the first to have a name
provides it. Nothing is imported until a name is used.

    "headrace.tf.gfile"                          all of that module
    "headrace.base.files:exists stat"            those names of it
    "headrace.base.files:file_exists=exists"     `exists`, under the name `file_exists`
    "headrace.formats.protos:DataType DT_*"      the names that match
    "=headrace.ops.gradients"                    that very module, `__dict__` and all

Several files may give sources for one module. Parent packages need no entry. A real module under
`headrace.tf` comes before an entry of the same name.
"""

import functools
import importlib
import pkgutil


@functools.cache
def table() -> dict[str, list[str]]:
    """The sources of each internal module, parent packages included."""
    sources: dict[str, list[str]] = {}
    for area in pkgutil.iter_modules(__path__):
        for module, entry in importlib.import_module(f"{__name__}.{area.name}").PATHS.items():
            sources.setdefault(module, []).extend([entry] if isinstance(entry, str) else entry)
            while (module := module.rpartition(".")[0]).count("."):
                sources.setdefault(module, [])
    return sources
