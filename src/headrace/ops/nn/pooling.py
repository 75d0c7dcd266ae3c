"""The public pooling functions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from headrace.graph import Op, Tensor, convert_to_tensor, name_scope
from headrace.ops.common import either, named
from headrace.ops.nn.dilated import with_space_to_batch
from headrace.ops.nn.layouts import Line, channels_last, check_format, per_axis
from headrace.ops.nn.pool_ops import AvgPool, AvgPool3D, MaxPool, MaxPool3D, MaxPoolWithArgmax


class _Kind(NamedTuple):
    plane: Op
    volume: Op
    #: The default names in one, two and three dimensions.
    names: tuple[str, str, str]

    def apply(
        self,
        count: int | None,
        x: Any,
        ksize: Any,
        strides: Any,
        padding: str,
        data_format: str | None,
        name: str | None,
    ) -> Tensor:
        """Pool over `count` spatial axes or, if that is None, over as many as `x` has."""
        if count is None:
            x = convert_to_tensor(x)
            rank = x.shape.ndims or len(data_format or "")
            if rank not in (3, 4, 5):
                raise ValueError(f"Input tensor must be of rank 3, 4 or 5 but was {x.shape.ndims}.")
            count = rank - 2
        with name_scope(name, self.names[count - 1], [x]) as scope:
            if count > 1:
                return (self.plane if count == 2 else self.volume)(
                    x,
                    ksize=per_axis(ksize, count, data_format, "ksize"),
                    strides=per_axis(strides, count, data_format, "strides"),
                    padding=padding,
                    data_format=data_format,
                    name=scope,
                )
            line = Line(data_format)
            ksize, strides = line.per_axis(ksize, "ksize"), line.per_axis(strides, "strides")
            return line.lower(
                self.apply(2, line.lift(x), ksize, strides, padding, line.data_format, scope)
            )

    def function(
        self, count: int | None, default_format: str | None, default_name: str | None = None
    ) -> Callable[..., Tensor]:
        """The public function that pools over `count` axes."""

        def pool(
            input: Any,
            ksize: Any,
            strides: Any,
            padding: str,
            data_format: str | None = default_format,
            name: str | None = None,
        ) -> Tensor:
            name = name or default_name
            return self.apply(count, input, ksize, strides, padding, data_format, name)

        return pool


_MAX = _Kind(MaxPool, MaxPool3D, ("MaxPool1d", "MaxPool", "MaxPool3D"))
_AVERAGE = _Kind(AvgPool, AvgPool3D, ("AvgPool1D", "AvgPool", "AvgPool3D"))


def max_pool(
    value: Any,
    ksize: Any,
    strides: Any,
    padding: str,
    data_format: str | None = "NHWC",
    name: str | None = None,
    input: Any = None,
) -> Tensor:
    """The greatest value of each window of a batch of images."""
    input = either("input", input, "value", value)
    return _MAX.apply(2, input, ksize, strides, padding, data_format, name)


max_pool1d = named(_MAX.function(1, "NWC"), "max_pool1d", "`max_pool` for sequences.")
max_pool2d = named(
    _MAX.function(2, "NHWC", "MaxPool2d"), "max_pool2d", "`max_pool`, under its later name."
)
max_pool3d = named(_MAX.function(3, "NDHWC"), "max_pool3d", "`max_pool` for volumes.")
max_pool_v2 = named(
    _MAX.function(None, None), "max_pool_v2", "`max_pool` over as many spatial axes as `input` has."
)


def avg_pool(
    value: Any,
    ksize: Any,
    strides: Any,
    padding: str,
    data_format: str | None = "NHWC",
    name: str | None = None,
    input: Any = None,
) -> Tensor:
    """The mean of each window of a batch of images. Padding does not count."""
    input = either("input", input, "value", value)
    return _AVERAGE.apply(2, input, ksize, strides, padding, data_format, name)


avg_pool1d = named(_AVERAGE.function(1, "NWC"), "avg_pool1d", "`avg_pool` for sequences.")
avg_pool2d = avg_pool
avg_pool3d = named(_AVERAGE.function(3, "NDHWC"), "avg_pool3d", "`avg_pool` for volumes.")
avg_pool_v2 = named(
    _AVERAGE.function(None, None),
    "avg_pool_v2",
    "`avg_pool` over as many spatial axes as `input` has.",
)


class _Pooled(NamedTuple):
    output: Tensor
    argmax: Tensor


def max_pool_with_argmax(
    input: Any,
    ksize: Any,
    strides: Any,
    padding: str,
    data_format: str = "NHWC",
    Targmax: Any = None,
    name: str | None = None,
    output_dtype: Any = None,
    include_batch_in_index: bool = False,
) -> tuple[Tensor, Tensor]:
    """`max_pool`, and where each maximum lies in its flattened image, or in the flattened batch."""
    if data_format != "NHWC":
        raise ValueError("Data formats other than 'NHWC' are not supported. Transpose the input.")
    outputs = MaxPoolWithArgmax(
        input,
        ksize=per_axis(ksize, 2, data_format, "ksize"),
        strides=per_axis(strides, 2, data_format, "strides"),
        padding=padding,
        Targmax=either("output_dtype", output_dtype, "Targmax", Targmax),
        include_batch_in_index=include_batch_in_index,
        name=name,
    )
    return _Pooled(*outputs)


def pool(
    input: Any,
    window_shape: Sequence[int],
    pooling_type: str,
    padding: str,
    dilation_rate: Any = None,
    strides: Any = None,
    name: str | None = None,
    data_format: str | None = None,
    dilations: Any = None,
) -> Tensor:
    """Pooling of type "MAX" or "AVG" in one, two or three dimensions, strided or dilated."""
    dilations = either("dilations", dilations, "dilation_rate", dilation_rate)
    kind, count = {"MAX": _MAX, "AVG": _AVERAGE}.get(pooling_type), len(window_shape)
    if kind is None or count not in (1, 2, 3):
        raise ValueError(
            f"{count}-D {pooling_type} pooling is not supported. Use 'MAX' or 'AVG', with a "
            "window of 1, 2 or 3 sizes."
        )
    check_format(data_format, count)
    steps, rates = (
        channels_last(per_axis(values, count, data_format, label), data_format)[1:-1]
        for values, label in ((strides, "strides"), (dilations, "dilation_rate"))
    )
    if max(rates) > 1 and max(steps) > 1:
        raise ValueError("strides > 1 not supported in conjunction with dilation_rate > 1")
    if max(rates) > 1 and padding == "SAME":
        raise ValueError("pooling with SAME padding is not implemented for dilation_rate > 1")
    with name_scope(name, f"{pooling_type.lower()}_pool", [input]) as scope:
        return with_space_to_batch(
            input,
            rates,
            padding,
            lambda x, _, inner_padding: kind.apply(
                count, x, window_shape, steps, inner_padding, data_format, scope
            ),
            window_shape,
            data_format=data_format,
        )
