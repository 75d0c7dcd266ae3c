"""The helpers that hand-written layers borrow from `tensorflow.python.layers.utils`."""

from typing import Any

from headrace.lib.keras import arguments


def convert_data_format(data_format: str, ndim: int) -> str:
    """`"NHWC"` for `"channels_last"` and 4 dimensions."""
    if ndim not in (3, 4, 5):
        raise ValueError(f"Input rank not supported: {ndim}. It must be 3, 4 or 5.")
    space = "DHW"[2 - ndim :]
    return f"N{space}C" if arguments.data_format(data_format) == "channels_last" else f"NC{space}"


def normalize_padding(value: str) -> str:
    return arguments.choice(value, "padding", "valid", "same")


def _added(padding: str, span: int) -> int:
    """How many elements a padding adds along an axis, for a window that covers `span`."""
    kind = arguments.choice(padding, "padding", "valid", "same", "full")
    return {"valid": 0, "same": 1, "full": 2}[kind] * (span - 1)


def conv_output_length(
    input_length: Any, filter_size: int, padding: str, stride: int, dilation: int = 1
) -> Any:
    if input_length is None:
        return None
    span = (filter_size - 1) * dilation + 1
    return (input_length + _added(padding, span) - span) // stride + 1


def conv_input_length(output_length: Any, filter_size: int, padding: str, stride: int) -> Any:
    if output_length is None:
        return None
    added = filter_size // 2 * 2 if padding == "same" else _added(padding, filter_size)
    return (output_length - 1) * stride + filter_size - added


def deconv_output_length(input_length: Any, filter_size: int, padding: str, stride: int) -> Any:
    if input_length is None:
        return None
    changes = {"valid": max(filter_size - stride, 0), "same": 0, "full": 2 - stride - filter_size}
    return input_length * stride + changes[arguments.choice(padding, "padding", *changes)]
