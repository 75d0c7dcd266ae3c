"""Checking what is to be batched, and taking sparse tensors through a queue of dense ones."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any

from headrace.base import dtypes
from headrace.base.shapes import TensorShape
from headrace.graph import Tensor, convert_to_tensor, dims, specs
from headrace.graph.specs import TensorSpec
from headrace.ops import array, basics, control, sparse
from headrace.ops.queues import QueueBase


def as_tensor_list(tensors: Any) -> Any:
    if isinstance(tensors, Mapping):
        return [tensors[key] for key in sorted(tensors, key=str)]
    return tensors


def as_original_type(original_tensors: Any, tensor_list: Any) -> Any:
    if not isinstance(original_tensors, Mapping):
        return tensor_list
    values = [tensor_list] if len(original_tensors) == 1 else tensor_list
    return dict(zip(sorted(original_tensors, key=str), values, strict=True))


def checked_keep_input(keep_input: Any, enqueue_many: bool) -> Tensor:
    keep = convert_to_tensor(keep_input, dtypes.bool)
    if keep.dims is None:
        raise ValueError("`keep_input` dimensions must be known at graph construction.")
    if len(keep.dims) > 1:
        raise ValueError("`keep_input` must be 0 or 1 dimensions.")
    if keep.dims and not enqueue_many:
        raise ValueError("`keep_input` cannot be a vector when `enqueue_many=False`.")
    return keep


class Components:
    """Several sources of like elements, each a list or dictionary of tensors, for one queue."""

    def __init__(self, sources: Sequence[Any], enqueue_many: bool, shapes: Any, pads: bool) -> None:
        self._original, self._enqueue_many = sources[0], enqueue_many
        if isinstance(sources[0], Mapping) and any(set(s) != set(sources[0]) for s in sources):
            raise ValueError("All dictionaries in tensors_list must have the same keys")
        if any(isinstance(source, Tensor) for source in sources):
            raise TypeError("The tensors to batch come in a list or dictionary: pass [tensor].")
        lists = [list(map(specs.as_batchable, as_tensor_list(s))) for s in sources]
        if not all(lists):
            raise ValueError("Expected at least one tensor in batch().")
        found = [list(map(specs.spec_of, values)) for values in lists]
        stored = list(map(specs.stored_specs, found))
        kinds = [[(spec.value_type.__name__, spec.dtype) for spec in each] for each in stored]
        if any(other != kinds[0] for other in kinds):
            raise TypeError(f"Expected types to be consistent in all sources, not {kinds}.")
        self._specs = specs.unbatched(found[0]) if enqueue_many else found[0]
        self._stored = specs.stored_specs(self._specs)
        self.sources = [list(map(self._dense, each)) for each in map(specs.to_stored, found, lists)]
        self.dtypes = [tensor.dtype.base_dtype for tensor in self.sources[0]]
        self.shapes = self._inferred_shapes(pads) if shapes is None else self._given_shapes(shapes)

    def _dense(self, tensor: Any) -> Tensor:
        if isinstance(tensor, Tensor):
            return tensor
        return (sparse.serialize_many_sparse if self._enqueue_many else sparse.serialize_sparse)(
            tensor
        )

    def _given_shapes(self, shapes: Any) -> Any:
        if all(isinstance(spec, TensorSpec) for spec in self._stored):
            return shapes
        pairs = zip(self._stored, shapes, strict=True)
        return [shape if isinstance(spec, TensorSpec) else [3] for spec, shape in pairs]

    def _inferred_shapes(self, pads: bool) -> list[TensorShape]:
        shapes = []
        for tensors in zip(*self.sources, strict=True):
            for tensor in tensors:
                if tensor.dims is None:
                    raise ValueError(f"Cannot infer Tensor's rank: {tensor}. Pass `shapes`.")
            each = [(t.shape[1:] if self._enqueue_many else t.shape).as_tuple() for t in tensors]
            shapes.append(TensorShape(functools.reduce(dims.common if pads else dims.merge, each)))
        return shapes

    def enqueue(self, queue: QueueBase, tensors: Sequence[Tensor], keep: Tensor) -> Any:
        """The op that enqueues one source's tensors, where `keep` holds."""
        add = queue.enqueue_many if self._enqueue_many else queue.enqueue
        if keep.dims:
            return add([array.boolean_mask(tensor, keep) for tensor in tensors])
        return control.smart_cond(keep, lambda: add(list(tensors)), basics.no_op)

    def restored(self, batch: Any) -> Any:
        """A dequeued batch in the form of the sources: one tensor alone, a list or a dictionary."""
        parts = batch if isinstance(batch, list) else [batch]
        stored = map(self._restored, self._stored, parts)
        values = specs.from_stored(specs.batched(self._specs, None), stored)
        return as_original_type(self._original, values[0] if len(values) == 1 else values)

    def _restored(self, spec: specs.StoredSpec, batch: Tensor) -> Any:
        if isinstance(spec, TensorSpec):
            return batch
        return sparse.deserialize_many_sparse(batch, spec.dtype, spec._batch(None).shape.ndims)
