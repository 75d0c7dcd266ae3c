"""Where a model starts."""

from __future__ import annotations

from typing import Any

from headrace.graph import Tensor
from headrace.lib.keras import backend
from headrace.lib.keras.base import Layer
from headrace.lib.keras.keeper import Call
from headrace.lib.variables.store import default_store


class InputLayer(Layer):
    """Where a model starts: a new placeholder, or `input_tensor`."""

    def __init__(
        self,
        input_shape: Any = None,
        batch_size: int | None = None,
        dtype: Any = None,
        input_tensor: Any = None,
        sparse: bool = False,
        name: str | None = None,
        *,
        batch_input_shape: Any = None,
    ) -> None:
        if input_shape is not None and batch_input_shape is not None:
            raise ValueError("Only provide the input_shape OR batch_input_shape argument.")
        super().__init__(
            False,
            name,
            (dtype or backend.floatx()) if input_tensor is None else input_tensor.dtype,
            input_shape=[input_shape] if isinstance(input_shape, int) else input_shape,
            batch_input_shape=batch_input_shape,
            batch_size=batch_size,
        )
        if input_tensor is None:
            shape = self._batch_input_shape
            input_tensor = backend.placeholder(shape, None, self.dtype, sparse, self.name)
        vars(input_tensor)["_keras_call"] = Call(self, ((), {}), input_tensor)
        self._calls.append((input_tensor, input_tensor))
        self.built = True

    def get_config(self) -> dict[str, Any]:
        shape, sparse = self._batch_input_shape, not isinstance(self.output, Tensor)
        return {
            "batch_input_shape": shape,
            "dtype": self.dtype,
            "sparse": sparse,
            "name": self.name,
        }

    def _default_name(self) -> str:
        counts = default_store().layer_names
        counts["input"] += 1
        return f"input_{counts['input']}"


def Input(
    shape: Any = None,
    batch_size: int | None = None,
    name: str | None = None,
    dtype: Any = None,
    sparse: bool = False,
    tensor: Any = None,
    *,
    batch_shape: Any = None,
) -> Any:
    """The tensor of a new `InputLayer`. `shape` leaves out the batch."""
    if shape is None and batch_shape is None and tensor is None:
        raise ValueError("Please provide to Input either a `shape` or a `tensor` argument.")
    layer = InputLayer(
        shape, batch_size, dtype, tensor, sparse, name, batch_input_shape=batch_shape
    )
    return layer.output
