"""Files that hold one protocol buffer, in binary or as text."""

from __future__ import annotations

from typing import Any

from headrace.base import decoding, errors, files


def parse(content: bytes, message_type: Any, required: str) -> Any:
    """The message, which must have the field `required`. ValueError says why it is none."""
    from google.protobuf import message, text_format

    fault = f"it has no {required}" if content else "it is empty"
    try:
        if _has(parsed := message_type.FromString(content), required):
            return parsed
    except message.DecodeError:
        fault = "it was cut short, or is another kind of file"
    if (text := _as_text(content)) is not None:
        try:
            if _has(parsed := text_format.Merge(text, message_type()), required):
                return parsed
        except text_format.ParseError as error:
            is_pointer = text.startswith("version https://git-lfs")
            fault = (
                "it is a Git LFS pointer: run `git lfs pull`" if is_pointer else str(error)[:200]
            )
    raise ValueError(fault)


def read(path: str, message_type: Any, required: str) -> Any:
    try:
        return parse(files.read_bytes(path), message_type, required)
    except ValueError as error:
        kind = message_type.DESCRIPTOR.name
        raise errors.DataLossError.of(f"Cannot parse file {path} as a {kind}: {error}.") from None


def _has(parsed: Any, name: str) -> bool:
    return any(field.name == name for field, _ in parsed.ListFields())


def _as_text(content: bytes) -> str | None:
    try:
        text = decoding.decode(content)
    except UnicodeDecodeError:
        return None
    return text if text and "".join(text[:1000].split()).isprintable() else None
