"""Reads the part of the proto3 language that our schemas use, one declaration to a line."""

import re
from typing import Any

from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto

_FIELD = re.compile(r"(repeated )?(?:map<(\w+), ([\w.]+)>|([\w.]+)) (\w+) = (\d+);")
_ENUM_VALUE = re.compile(r"(\w+) = (-?\d+);")
_SCALAR_TYPES = {
    name.removeprefix("TYPE_").lower(): number for name, number in FieldDescriptorProto.Type.items()
}


def parse_schema(name: str, text: str) -> FileDescriptorProto:
    schema = FileDescriptorProto(name=name, syntax="proto3")
    # The keyword of each open block, and the descriptor that its lines add to.
    blocks: list[tuple[str, Any]] = [("file", schema)]
    for number, raw_line in enumerate(text.splitlines(), 1):
        line = raw_line.partition("//")[0].strip()
        kind, owner = blocks[-1]
        match line.split():
            case [] | ["syntax", "=", '"proto3";']:
                pass
            case ["package", package]:
                schema.package = package.rstrip(";")
            case ["import", path]:
                schema.dependency.append(path.strip('";'))
            case ["message", message, "{"]:
                siblings = owner.message_type if kind == "file" else owner.nested_type
                blocks.append(("message", siblings.add(name=message)))
            case ["enum", enum, "{"]:
                blocks.append(("enum", owner.enum_type.add(name=enum)))
            case ["oneof", oneof, "{"]:
                owner.oneof_decl.add(name=oneof)
                blocks.append(("oneof", owner))
            case ["}"]:
                blocks.pop()
            case _ if kind == "enum" and (value := _ENUM_VALUE.fullmatch(line)):
                owner.value.add(name=value[1], number=int(value[2]))
            case _ if kind in ("message", "oneof") and (declaration := _FIELD.fullmatch(line)):
                field = _add_declared_field(owner, declaration)
                if kind == "oneof":
                    field.oneof_index = len(owner.oneof_decl) - 1
            case _:
                raise ValueError(f"{name}, line {number}: cannot read {line!r}")
    return schema


def _add_declared_field(message: Any, declaration: re.Match[str]) -> FieldDescriptorProto:
    repeated, key_type, value_type, type_name, name, number = declaration.groups()
    if key_type:  # a map is a list of key-value messages
        entry = message.nested_type.add(name=name.title().replace("_", "") + "Entry")
        entry.options.map_entry = True
        _add_field(entry, key_type, "key", 1, repeated=False)
        _add_field(entry, value_type, "value", 2, repeated=False)
        type_name = entry.name
    return _add_field(message, type_name, name, int(number), repeated=bool(repeated or key_type))


def _add_field(
    message: Any, type_name: str, name: str, number: int, *, repeated: bool
) -> FieldDescriptorProto:
    field = message.field.add(name=name, number=number)
    field.label = field.LABEL_REPEATED if repeated else field.LABEL_OPTIONAL
    if type_name in _SCALAR_TYPES:
        field.type = _SCALAR_TYPES[type_name]
    else:
        field.type_name = type_name  # the pool finds out whether it is a message or an enum
    return field
