"""Text files as editors save them: UTF-8, or what a byte-order mark says."""

from headrace.base import errors, files


def encoding_of(start: bytes) -> str:
    from json import detect_encoding

    # It gives a byte order only when it guesses from zeros, which a vocabulary may hold.
    encoding = detect_encoding(start)
    return "utf-8" if encoding.endswith(("-le", "-be")) else encoding


def decode(content: bytes, handler: str = "strict") -> str:
    return content.decode(encoding_of(content), handler)


def read_utf8(path: str) -> bytes:
    """The content without its mark. Bytes that are not UTF-8 stay as they are."""
    content = files.read_bytes(path)
    encoding = encoding_of(content)
    handler = "surrogateescape" if encoding.startswith("utf-8") else "strict"
    try:
        return content.decode(encoding, handler).encode(errors=handler)
    except UnicodeDecodeError as error:
        raise errors.InvalidArgumentError.of(
            f"{path} begins as {encoding.upper()} but is not: {error}. Save it as UTF-8."
        ) from None
