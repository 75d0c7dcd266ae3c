"""Turns schemas into classes, in a pool of our own: the default one may hold a real TensorFlow."""

import copyreg
import functools
import re
import threading
from pathlib import Path
from typing import Any

from google.protobuf import any_pb2, descriptor_pool, message_factory
from google.protobuf.internal.enum_type_wrapper import EnumTypeWrapper

from headrace.formats.protos._parser import parse_schema

_FOLDER = Path(__file__).parent
_TOP_LEVEL_NAME = re.compile(r"^(?:message|enum) (\w+)|^  (\w+) = ", re.MULTILINE)

_pool = descriptor_pool.DescriptorPool()
_pool.AddSerializedFile(any_pb2.DESCRIPTOR.serialized_pb)
_loaded_files = {any_pb2.DESCRIPTOR.name}
_loaded_names: dict[str, Any] = {}
_lock = threading.Lock()


@functools.cache
def declaring_files() -> dict[str, str]:
    """The schema file of each top-level message, enum and enum value."""
    return {
        declaration or enum_value: path.name
        for path in sorted(_FOLDER.glob("*.proto"))
        for declaration, enum_value in _TOP_LEVEL_NAME.findall(path.read_text("utf-8"))
    }


def load_name(name: str) -> Any:
    """The message class, enum or enum value of that name, or None."""
    file_name = declaring_files().get(name)
    if file_name is None:
        return None
    with _lock:
        _load_file(file_name)
    return _loaded_names[name]


def _load_file(file_name: str) -> None:
    if file_name in _loaded_files:
        return
    schema = parse_schema(file_name, (_FOLDER / file_name).read_text("utf-8"))
    for dependency in schema.dependency:
        _load_file(dependency)
    descriptor = _pool.AddSerializedFile(schema.SerializeToString())
    for name, message in descriptor.message_types_by_name.items():
        _loaded_names[name] = _message_class(message, name)
    for name, enum in descriptor.enum_types_by_name.items():
        _loaded_names[name] = EnumTypeWrapper(enum)
        _loaded_names.update({value.name: value.number for value in enum.values})
    _loaded_files.add(file_name)


def _message_class(descriptor: Any, qualified_name: str) -> type:
    message_class = message_factory.GetMessageClass(descriptor)
    # Pickle finds a class by these two; protobuf's own way asks the default pool.
    message_class.__module__ = "headrace.formats.protos"
    message_class.__qualname__ = qualified_name
    copyreg.pickle(message_class, _reduce_message)
    for nested in descriptor.nested_types:
        setattr(
            message_class, nested.name, _message_class(nested, f"{qualified_name}.{nested.name}")
        )
    return message_class


def _reduce_message(message: Any) -> Any:
    return type(message), (), message.__getstate__()
