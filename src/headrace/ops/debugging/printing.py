"""Printing tensors as a graph runs, and reading the clock."""

from __future__ import annotations

import logging as levels
import pprint
import re
import sys
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from headrace.base import logging, nest
from headrace.graph import (
    Array,
    Fact,
    Namespace,
    Op,
    Operation,
    Ref,
    SparseTensor,
    Tensor,
    convert_to_tensor,
    dims,
    is_tensor,
)
from headrace.ops.common import same_shape
from headrace.ops.debugging import summaries

_FILE = "file://"
_LOG_LEVELS = {"log(info)": levels.INFO, "log(warning)": levels.WARNING, "log(error)": levels.ERROR}
_MARK = re.compile(r"\0(\d+)\0")

PrintOp = Op(
    "Print(input: T, data: U, *, U: list[type], message: str = '', first_n: int = -1,"
    " summarize: int = 3) -> output: T",
    host=True,
)
PrintOp.shape(same_shape)
PrintOp.state(lambda: np.zeros((), np.int64))
PrintOp.gradient(lambda op, grad: [grad] + [None] * (len(op.inputs) - 1))


@PrintOp.numpy
def _print_and_pass(
    xp: Namespace,
    input: Array,
    data: Sequence[Array],
    *,
    message: str,
    first_n: int,
    summarize: int,
    state: Ref,
) -> Array:
    if first_n >= 0:
        if state.read() >= first_n:
            return input
        state.write(np.asarray(state.read() + 1))
    limit = summarize if summarize >= 0 else None
    shown = (f"[{summaries.leading(np.ravel(item)[:limit], np.shape(item))}]" for item in data)
    _write("stderr", message + "".join(shown), "\n")
    return input


def Print(
    input_: Any,
    data: Sequence[Any],
    message: str | None = None,
    first_n: int | None = None,
    summarize: int | None = None,
    name: str | None = None,
) -> Tensor:
    """`input_`. Its first `first_n` runs also print `message` and `data` to standard error."""
    return PrintOp(input_, data, message=message, first_n=first_n, summarize=summarize, name=name)


StringFormat = Op(
    "StringFormat(inputs: T, *, T: list[type], template: str = '%s', placeholder: str = '%s',"
    " summarize: int = 3) -> output: string",
    host=True,
)


@StringFormat.shape
def _format_shape(inputs: Sequence[Fact], *, template: str, placeholder: str) -> tuple[()]:
    if template.count(placeholder) != len(inputs):
        raise ValueError(
            f"The template has {template.count(placeholder)} placeholders for {len(inputs)} inputs"
        )
    return ()


@StringFormat.numpy
def _format(
    xp: Namespace, inputs: Sequence[Array], *, template: str, placeholder: str, summarize: int
) -> Array:
    first, *rest = template.split(placeholder)
    parts = (summaries.edges(x, summarize) + text for x, text in zip(inputs, rest, strict=True))
    return np.array((first + "".join(parts)).encode(), object)


PrintV2 = Op(
    "PrintV2(input: string, *, output_stream: str = 'stderr', end: str = '\\n')",
    host=True,
    stateful=True,
)
PrintV2.shape(lambda input: dims.with_rank(input.dims, 0))


@PrintV2.numpy
def _print_string(xp: Namespace, input: Array, *, output_stream: str, end: str) -> None:
    _write(output_stream, np.asarray(input, object).item().decode(errors="replace"), end)


def _write(stream: str, text: str, end: str) -> None:
    if stream in _LOG_LEVELS:
        logging.log(_LOG_LEVELS[stream], "%s", text)
    elif stream.startswith(_FILE):
        with open(stream.removeprefix(_FILE), "a", encoding="utf-8") as file:
            file.write(text + end)
    else:
        target = sys.stdout if stream == "stdout" else sys.stderr
        target.write(text + end)
        target.flush()


def _stream_name(stream: Any) -> str:
    if isinstance(stream, str) and stream.startswith(_FILE):
        return stream
    if stream is sys.stdout or stream is sys.__stdout__:
        return "stdout"
    if stream is sys.stderr or stream is sys.__stderr__:
        return "stderr"
    function = getattr(stream, "__name__", "")
    name = "log(warning)" if function == "warn" else f"log({function})"
    if name not in _LOG_LEVELS:
        raise ValueError(
            f"Unsupported output stream, logging level, or file: {stream!r}. Use sys.stdout, "
            "sys.stderr, tf.logging.info, .warning or .error, or 'file://<path>'."
        )
    return name


class _Slot:
    """Stands for a tensor while the structure around it is formatted."""

    def __init__(self, value: Any, tensors: list[Tensor]) -> None:
        def mark(tensor: Any) -> str:
            tensors.append(convert_to_tensor(tensor))
            return f"\0{len(tensors) - 1}\0"

        if isinstance(value, SparseTensor):
            indices, values, shape = map(mark, (value.indices, value.values, value.dense_shape))
            self.text = f"'SparseTensor(indices={indices}, values={values}, shape={shape})'"
        else:
            self.text = mark(value)

    def __repr__(self) -> str:
        return self.text


def print_(*inputs: Any, **kwargs: Any) -> Operation:
    """An op that prints tensors, Python values and nests of both.

    The keywords are `output_stream` (sys.stderr), `summarize` (3), `sep`, `end` and `name`.
    """
    stream = _stream_name(kwargs.pop("output_stream", sys.stderr))
    summarize, name = kwargs.pop("summarize", 3), kwargs.pop("name", None)
    separator, end = kwargs.pop("sep", " "), kwargs.pop("end", "\n")
    if kwargs:
        raise ValueError(f"Unrecognized keyword arguments for tf.print: {kwargs}")
    tensors: list[Tensor] = []

    def template(item: Any) -> str:
        if isinstance(item, str):
            return item
        slots = nest.map_structure(lambda x: _Slot(x, tensors) if is_tensor(x) else x, item)
        return pprint.pformat(slots)

    pieces = _MARK.split(separator.join(map(template, inputs)))
    if pieces == ["", "0", ""] and tensors[0].dtype.name == "string" and tensors[0].dims == ():
        text = tensors[0]
    else:
        placeholder = "{}"
        while any(placeholder in piece for piece in pieces):
            placeholder = f"{{_{placeholder[1:]}"
        text = StringFormat(
            [tensors[int(number)] for number in pieces[1::2]],
            template=placeholder.join(pieces[::2]),
            placeholder=placeholder,
            summarize=summarize,
            name=name and f"{name}_format",
        )
    return PrintV2(text, output_stream=stream, end=end, name=name)


Timestamp = Op("Timestamp() -> ts: float64", host=True, stateful=True)
Timestamp.shape(lambda: ())
Timestamp.numpy(lambda xp: np.float64(time.time()))


def timestamp(name: str | None = None) -> Tensor:
    """The seconds since the Unix epoch at which the op runs."""
    return Timestamp(name=name)
