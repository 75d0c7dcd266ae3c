"""Decoding a `tf.train.Example` into items, each by a handler."""

from __future__ import annotations

import abc
from collections.abc import Callable, Sequence
from typing import Any

from headrace import graph
from headrace.base import dtypes
from headrace.graph.sparse import values_of
from headrace.lib.contrib.slim.providers import DataDecoder
from headrace.ops import array, control, image, io, math, sparse

Features = dict[str, Any]


class ItemHandler(abc.ABC):
    """Makes one item from the parsed features that `keys` names."""

    def __init__(self, keys: Any) -> None:
        self._keys = list(keys) if isinstance(keys, list | tuple) else [keys]

    @property
    def keys(self) -> list[str]:
        return self._keys

    @abc.abstractmethod
    def tensors_to_item(self, keys_to_tensors: Features) -> Any:
        """The item."""


class ItemHandlerCallback(ItemHandler):
    """Decodes an item by calling a function on the parsed features."""

    def __init__(self, keys: Any, func: Callable[[Features], Any]) -> None:
        super().__init__(keys)
        self._func = func

    def tensors_to_item(self, keys_to_tensors: Features) -> Any:
        return self._func(keys_to_tensors)


class BoundingBox(ItemHandler):
    """Boxes as rows of four sides."""

    def __init__(self, keys: Sequence[str] | None = None, prefix: str = "") -> None:
        keys = ("ymin", "xmin", "ymax", "xmax") if keys is None else keys
        if len(keys) != 4:
            raise ValueError(f"BoundingBox expects 4 keys but got {len(keys)}")
        super().__init__([prefix + key for key in keys])

    def tensors_to_item(self, keys_to_tensors: Features) -> Any:
        return array.stack([values_of(keys_to_tensors[key]) for key in self.keys], 1)


class Tensor(ItemHandler):
    """A feature as a dense tensor, of a given shape or of one that other features hold."""

    def __init__(
        self, tensor_key: str, shape_keys: Any = None, shape: Any = None, default_value: Any = 0
    ) -> None:
        if shape_keys and shape is not None:
            raise ValueError("Cannot specify both shape_keys and shape parameters.")
        shape_keys = [shape_keys] if isinstance(shape_keys, str) else list(shape_keys or ())
        super().__init__([tensor_key, *shape_keys])
        self._tensor_key, self._shape_keys = tensor_key, shape_keys
        self._shape, self._default_value = shape, default_value

    def tensors_to_item(self, keys_to_tensors: Features) -> Any:
        tensor, shape = keys_to_tensors[self._tensor_key], self._shape
        if self._shape_keys:
            sizes = [values_of(keys_to_tensors[key]) for key in self._shape_keys]
            shape = array.reshape(array.stack(sizes), [-1])
        if not isinstance(tensor, graph.SparseTensor):
            return tensor if shape is None else array.reshape(tensor, shape)
        if shape is not None:
            tensor = sparse.sparse_reshape(tensor, shape)
        return sparse.sparse_tensor_to_dense(tensor, self._default_value)


class LookupTensor(Tensor):
    """A feature, looked up in a table."""

    def __init__(
        self,
        tensor_key: str,
        table: Any,
        shape_keys: Any = None,
        shape: Any = None,
        default_value: Any = "",
    ) -> None:
        super().__init__(tensor_key, shape_keys, shape, default_value)
        self._table = table

    def tensors_to_item(self, keys_to_tensors: Features) -> Any:
        return self._table.lookup(super().tensors_to_item(keys_to_tensors))


class BackupHandler(ItemHandler):
    """The item of `handler` or, where that is empty, of `backup`."""

    def __init__(self, handler: ItemHandler, backup: ItemHandler) -> None:
        for given in (handler, backup):
            if not isinstance(given, ItemHandler):
                raise ValueError(f"A handler is of type {type(given)} instead of ItemHandler")
        super().__init__([*handler.keys, *backup.keys])
        self._handler, self._backup = handler, backup

    def tensors_to_item(self, keys_to_tensors: Features) -> Any:
        item = self._handler.tensors_to_item(keys_to_tensors)
        is_empty = math.equal(array.size(item), 0)
        return control.cond(
            is_empty, lambda: self._backup.tensors_to_item(keys_to_tensors), lambda: item
        )


class SparseTensor(ItemHandler):
    """A sparse tensor, from one feature of indices and one of values."""

    def __init__(
        self,
        indices_key: str | None = None,
        values_key: str | None = None,
        shape_key: str | None = None,
        shape: Any = None,
        densify: bool = False,
        default_value: Any = 0,
    ) -> None:
        keys = [indices_key or "indices", values_key or "values"]
        super().__init__([*keys, shape_key] if shape_key else keys)
        self._shape, self._densify, self._default_value = shape, densify, default_value

    def tensors_to_item(self, keys_to_tensors: Features) -> Any:
        places, values, *stored = (keys_to_tensors[key] for key in self.keys)
        shape = values_of(stored[0]) if stored else self._shape or places.dense_shape
        columns = math.cast(places.values, dtypes.int64)[:, None]
        indices = array.concat([places.indices[:, :-1], columns], 1)
        tensor = graph.SparseTensor(indices, values.values, shape)
        if self._densify:
            return sparse.sparse_tensor_to_dense(tensor, self._default_value)
        return tensor


class Image(ItemHandler):
    """A picture: raw bytes if its format says `raw`, and otherwise JPEG, PNG or BMP."""

    def __init__(
        self,
        image_key: str | None = None,
        format_key: str | None = None,
        shape: Any = None,
        channels: int = 3,
        dtype: Any = dtypes.uint8,
        repeated: bool = False,
        dct_method: str = "",
    ) -> None:
        super().__init__([image_key or "image/encoded", format_key or "image/format"])
        self._shape, self._channels, self._dtype = shape, channels, dtype
        self._repeated, self._dct_method = repeated, dct_method

    def tensors_to_item(self, keys_to_tensors: Features) -> Any:
        encoded, kind = (keys_to_tensors[key] for key in self.keys)
        if self._repeated:
            return control.map_fn(lambda one: self._decode(one, kind), encoded, self._dtype)
        return self._decode(encoded, kind)

    def _decode(self, encoded: Any, kind: Any) -> Any:
        def compressed() -> Any:
            pixels = control.cond(
                image.is_jpeg(encoded),
                lambda: image.decode_jpeg(encoded, self._channels, dct_method=self._dct_method),
                lambda: image.decode_image(encoded, self._channels),
            )
            return math.cast(pixels, self._dtype)

        is_raw = math.logical_or(math.equal(kind, "raw"), math.equal(kind, "RAW"))
        pixels = control.cond(is_raw, lambda: io.decode_raw(encoded, self._dtype), compressed)
        if self._shape is not None:
            return array.reshape(pixels, self._shape)
        pixels.set_shape([None, None, self._channels])
        return pixels


class TFExampleDecoder(DataDecoder):
    """Parses an example by `keys_to_features`, and makes each item with its handler."""

    def __init__(self, keys_to_features: Features, items_to_handlers: dict[str, Any]) -> None:
        self._keys_to_features, self._items_to_handlers = keys_to_features, items_to_handlers

    def list_items(self) -> list[str]:
        return list(self._items_to_handlers)

    def decode(self, serialized_example: Any, items: Sequence[str] | None = None) -> list[Any]:
        parsed = io.parse_single_example(serialized_example, self._keys_to_features)
        handlers = [self._items_to_handlers[item] for item in items or self._items_to_handlers]
        return [x.tensors_to_item({key: parsed[key] for key in x.keys}) for x in handlers]
