"""TensorFlow's protocol buffers: ``protos.GraphDef``, ``protos.DataType``, ``protos.DT_FLOAT``.

The schemas are the ``.proto`` files in this folder. Each is read when one of its names is first
used, so nothing is compiled at install time and importing this package does not import protobuf.
To add a message, write it in one of them, or in a new one.
"""

from typing import Any


def __getattr__(name: str) -> Any:
    if not name.startswith("_"):
        from headrace.formats.protos._pool import load_name

        if (found := load_name(name)) is not None:
            globals()[name] = found
            return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    from headrace.formats.protos._pool import declaring_files

    return list(declaring_files())
