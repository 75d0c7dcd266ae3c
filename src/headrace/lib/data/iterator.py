"""`Iterator`: how a graph takes elements from a dataset."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from headrace.base import dtypes, logging
from headrace.base.walking import reachable
from headrace.graph import Operation, Tensor, colocate_with, get_default_graph, name_scope
from headrace.graph.scopes import graph_of
from headrace.graph.specs import are_compatible
from headrace.graph.storage import declared_by
from headrace.lib.data import nest, structure
from headrace.lib.data.ops import iterators

if TYPE_CHECKING:
    from headrace.lib.data.dataset import Dataset

GLOBAL_ITERATORS = "iterators"
GET_NEXT_CALL_WARNING_THRESHOLD = 32
GET_NEXT_CALL_WARNING_MESSAGE = (
    "An unusually high number of `Iterator.get_next()` calls was detected. Each adds an op to the "
    "graph: call it once, before the training loop, and run its result at every step."
)


class Iterator(structure.HasElements):
    """A position in a dataset, which each run of `get_next()` moves on."""

    def __init__(
        self,
        iterator_resource: Tensor,
        initializer: Operation | None,
        output_types: Any,
        output_shapes: Any,
        output_classes: Any,
    ) -> None:
        self._iterator_resource, self._initializer = iterator_resource, initializer
        self._element_spec = structure.convert_legacy_structure(
            output_types, output_shapes, output_classes
        )
        self._string_handle = iterators.IteratorToStringHandle(iterator_resource)
        self._get_next_call_count = 0
        iterator_resource.graph.add_to_collection(GLOBAL_ITERATORS, iterator_resource)

    @staticmethod
    def from_structure(
        output_types: Any,
        output_shapes: Any = None,
        shared_name: str | None = None,
        output_classes: Any = None,
    ) -> Iterator:
        """An iterator with no dataset yet. `make_initializer` gives it any that fits."""
        spec = structure.convert_legacy_structure(output_types, output_shapes, output_classes)
        resource = iterators.Iterator(shared_name=shared_name, **_resource_attrs(spec))
        return Iterator(resource, None, spec, None, None)

    @staticmethod
    def from_string_handle(
        string_handle: Any, output_types: Any, output_shapes: Any = None, output_classes: Any = None
    ) -> Iterator:
        """Whichever iterator the value of `string_handle` names in each run."""
        spec = structure.convert_legacy_structure(output_types, output_shapes, output_classes)
        resource = iterators.IteratorFromStringHandle(
            string_handle, **structure.element_attrs(spec)
        )
        return Iterator(resource, None, spec, None, None)

    @property
    def element_spec(self) -> Any:
        return self._element_spec

    @property
    def initializer(self) -> Operation:
        if self._initializer is None:
            raise ValueError(
                "Iterator does not have an initializer. A one-shot one needs none, and one from "
                "from_structure() gets them from make_initializer(dataset)."
            )
        return self._initializer

    def make_initializer(self, dataset: Dataset, name: str | None = None) -> Operation:
        """An op that starts this iterator on `dataset`."""
        structure.get_structure(dataset)
        nest.assert_same_structure(self.element_spec, dataset.element_spec)
        if found := structure.difference(self.element_spec, dataset.element_spec):
            noun, own, other = found
            raise TypeError(
                f"Expected output {noun} {own!r} but got dataset with output {noun} {other!r}."
            )
        if not are_compatible(self.element_spec, dataset.element_spec):
            raise TypeError(
                f"Expected output shapes compatible with {self.output_shapes!r} but got dataset "
                f"with output shapes {dataset.output_shapes!r}."
            )
        resource = self._iterator_resource
        with name_scope(name, "make_initializer", [resource]) as scope, colocate_with(resource):
            return iterators.MakeIterator(dataset._variant_tensor, resource, name=scope)

    def get_next(self, name: str | None = None) -> Any:
        """The next element. At the end, running it raises OutOfRangeError."""
        self._get_next_call_count += 1
        if self._get_next_call_count == GET_NEXT_CALL_WARNING_THRESHOLD + 1:
            logging.warning(GET_NEXT_CALL_WARNING_MESSAGE)
        attrs = structure.element_attrs(self.element_spec)
        tensors = iterators.IteratorGetNext(self._iterator_resource, name=name, **attrs)
        with graph_of(tensors).as_default():
            return structure.from_tensor_list(self.element_spec, tensors)

    def string_handle(self, name: str | None = None) -> Tensor:
        """A string that names this iterator and its device, to feed to `from_string_handle`."""
        if name is None:
            return self._string_handle
        return iterators.IteratorToStringHandle(self._iterator_resource, name=name)


def _resource_attrs(spec: Any) -> dict[str, Any]:
    return {"container": get_default_graph().scopes.container, **structure.element_attrs(spec)}


def _check_graph(dataset: Dataset) -> None:
    structure.get_structure(dataset)
    graph = get_default_graph()
    if dataset._variant_tensor.graph is not graph and not graph.building_function:
        raise ValueError(
            "The graph of the iterator is different from the graph that the dataset was made in. "
            "With an Estimator, make the whole dataset inside the input_fn."
        )


def make_initializable_iterator(dataset: Dataset, shared_name: str | None = None) -> Iterator:
    """An iterator that starts again whenever its `initializer` is run."""
    _check_graph(dataset)
    spec = dataset.element_spec
    resource = iterators.Iterator(shared_name=shared_name, **_resource_attrs(spec))
    with colocate_with(resource):
        initializer = iterators.MakeIterator(dataset._variant_tensor, resource)
    return Iterator(resource, initializer, spec, None, None)


def make_one_shot_iterator(dataset: Dataset) -> Iterator:
    """An iterator that needs no initializer, and so cannot depend on feeds or variables."""
    _check_graph(dataset)
    _refuse_state(dataset._variant_tensor.op)
    factory, spec = iterators.Factory([dataset._variant_tensor]), dataset.element_spec
    resource = iterators.OneShotIterator(dataset_factory=factory, **_resource_attrs(spec))
    return Iterator(resource, None, spec, None, None)


def _refuse_state(root: Operation) -> None:
    def earlier(op: Operation) -> list[Operation]:
        bodies = [value for value in op.attrs.values() if hasattr(value, "captures")]
        return [t.op for t in (*op.inputs, *(t for body in bodies for t in body.captures))]

    for op in reachable([root], earlier):
        if op.type == "Placeholder":
            raise ValueError(
                f"Cannot capture a placeholder (name:{op.name}, type:Placeholder) by value. Use "
                "make_initializable_iterator(), and feed it when running the initializer."
            )
        if any(t.dtype is dtypes.resource or declared_by(t) for t in op.outputs):
            raise ValueError(
                "Failed to create a one-shot iterator for a dataset. "
                "`Dataset.make_one_shot_iterator()` does not support datasets that capture "
                f"stateful objects, such as the {op.type} '{op.name}'. Use "
                "make_initializable_iterator(), and run its initializer after theirs."
            )
