"""`Variable`: how one is made, and what the ref and resource kinds have in common."""

from __future__ import annotations

import contextlib
import enum
import functools
import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NoReturn

from headrace.base.dtypes import DType
from headrace.base.shapes import TensorShape, as_shape
from headrace.formats import protos
from headrace.graph import (
    Graph,
    GraphKeys,
    IndexedSlices,
    Operation,
    Tensor,
    convert_to_tensor,
    get_default_graph,
    init_scope,
    name_scope,
)
from headrace.graph.convert import register_tensor_conversion_function
from headrace.graph.defaults import session_for
from headrace.graph.scopes import graph_of
from headrace.graph.storage import Storage
from headrace.graph.tensor import Operand
from headrace.lib.tracking import Trackable
from headrace.lib.variables import initial_values
from headrace.lib.variables.slices import SaveSliceInfo, within, without
from headrace.lib.variables.store import default_store
from headrace.ops import array, control, state


class VariableSynchronization(enum.Enum):
    """When the replicas of a distributed variable are brought together."""

    AUTO = 0
    NONE = 1
    ON_WRITE = 2
    ON_READ = 3


class VariableAggregation(enum.Enum):
    """How the updates of several replicas are combined."""

    NONE = 0
    SUM = 1
    MEAN = 2
    ONLY_FIRST_REPLICA = 3


_resource_by_default = False


def enable_resource_variables() -> None:
    """Make new variables resource variables unless they say otherwise."""
    global _resource_by_default
    _resource_by_default = True


def disable_resource_variables() -> None:
    """Make new variables ref variables unless they say otherwise. This is the default."""
    global _resource_by_default
    _resource_by_default = False


def resource_variables_enabled() -> bool:
    """Whether new variables are resource variables by default."""
    return _resource_by_default


@contextlib.contextmanager
def variable_creator_scope(variable_creator: Callable[..., Any]) -> Iterator[None]:
    """Has `variable_creator(next_creator, **kwargs)` make each new variable."""
    scopes = default_store().scopes
    outer = scopes.creators
    scopes.creators = (*outer, variable_creator)
    try:
        yield
    finally:
        scopes.creators = outer


def is_trainable(trainable: bool | None, synchronization: Any) -> bool:
    if trainable is None:
        return synchronization is not VariableSynchronization.ON_READ
    return bool(trainable)  # `tf.Variable(value, name)` is a common slip


def _create(use_resource: bool | None = None, **arguments: Any) -> Variable:
    from headrace.lib.variables.kinds import RefVariable, ResourceVariable

    if (proto := arguments.get("variable_def")) is not None:
        use_resource = proto.is_resource
    if use_resource is None:
        use_resource = getattr(default_store().scopes.current, "use_resource", None)
    if use_resource is None:
        use_resource = _resource_by_default
    return (ResourceVariable if use_resource else RefVariable)(**arguments)


class _ThroughCreators(type):
    """Makes `Variable(...)` go through the creators in scope, and then pick a kind."""

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        if cls is not Variable:
            return super().__call__(*args, **kwargs)
        bound = _SIGNATURE.bind(None, *args, **kwargs)
        bound.apply_defaults()
        del bound.arguments["self"]
        create: Callable[..., Any] = _create
        for creator in default_store().scopes.creators:
            create = functools.partial(creator, create)
        return create(**bound.arguments)


@dataclass(frozen=True)
class _Reference:
    variable: Variable

    def deref(self) -> Variable:
        return self.variable


def _scatter(function: str) -> Callable[..., Any]:
    def method(
        self: Variable, sparse_delta: Any, use_locking: bool = False, name: str | None = None
    ) -> Any:
        """Apply `IndexedSlices` to the rows that they name."""
        if not isinstance(sparse_delta, IndexedSlices):
            raise TypeError(f"sparse_delta is not IndexedSlices: {sparse_delta}")
        return getattr(array, function)(
            self, sparse_delta.indices, sparse_delta.values, use_locking=use_locking, name=name
        )

    return method


def _scatter_nd(function: str) -> Callable[..., Any]:
    def method(self: Variable, indices: Any, updates: Any, name: str | None = None) -> Any:
        """Apply `updates` to the elements or slices that `indices` name."""
        return getattr(array, function)(self, indices, updates, name=name)

    return method


class Variable(Operand, Trackable, metaclass=_ThroughCreators):
    """A tensor that keeps its value between runs, once its `initializer` has been run."""

    SaveSliceInfo = SaveSliceInfo

    dtype: DType
    #: The output of the op that holds the variable: its reference or its handle.
    _variable: Tensor
    #: What fetching or exporting the variable reads.
    _snapshot: Tensor
    _initializer_op: Operation

    def __init__(
        self,
        initial_value: Any = None,
        trainable: bool | None = None,
        collections: Any = None,
        validate_shape: bool = True,
        caching_device: Any = None,
        name: str | None = None,
        variable_def: Any = None,
        dtype: Any = None,
        expected_shape: Any = None,
        import_scope: str | None = None,
        constraint: Callable[[Tensor], Tensor] | None = None,
        use_resource: bool | None = None,
        synchronization: Any = VariableSynchronization.AUTO,
        aggregation: Any = VariableAggregation.NONE,
        shape: Any = None,
    ) -> None:
        if use_resource is not None:
            raise TypeError(f"use_resource is for tf.Variable, not for {type(self).__name__}.")
        if constraint is not None and not callable(constraint):
            raise ValueError("The `constraint` argument must be a callable.")
        self.constraint = constraint
        self.synchronization = VariableSynchronization(synchronization or 0)
        self.aggregation = VariableAggregation(aggregation or 0)
        self._trainable = is_trainable(trainable, synchronization)
        self._save_slice_info: Any = None
        if variable_def is not None:
            if initial_value is not None:
                raise ValueError("variable_def and initial_value are mutually exclusive.")
            self._adopt(variable_def, import_scope)
            return
        if initial_value is None:
            raise ValueError("initial_value must be specified.")
        keys = self._collection_keys(collections)
        with graph_of([initial_value]).as_default() as graph:
            is_inside = graph.scopes.region or graph.building_function
            if is_inside and isinstance(initial_value, list | tuple):
                initial_value = convert_to_tensor(initial_value, dtype)
            with init_scope(), name_scope(name or "Variable") as scope:
                self._initial_value = self._as_initial_value(initial_value, dtype, scope[:-1])
                self._initial_value.shape.assert_is_compatible_with(expected_shape)
                shape = None if shape is None else as_shape(shape)
                self._build(scope, shape, validate_shape, caching_device)
                default_store().owners[self._storage] = self
                self.graph.add_to_collections(keys, self)

    def _collection_keys(self, collections: Any) -> list[Any]:
        if collections is None:
            collections = [GraphKeys.GLOBAL_VARIABLES]
        if not isinstance(collections, list | tuple | set):
            raise ValueError(
                "collections argument to Variable constructor must be a list, tuple, or set, "
                f"not {collections!r}."
            )
        return [*collections, *[GraphKeys.TRAINABLE_VARIABLES] * bool(self._trainable)]

    def _as_initial_value(self, value: Any, dtype: Any, name: str) -> Tensor:
        graph = get_default_graph()
        if callable(value):
            beside_variable = graph.scopes.setting(devices=(), attrs={"_class": [f"loc:@{name}"]})
            with name_scope("Initializer"), beside_variable:
                return initial_values.lifted(
                    convert_to_tensor(value(), dtype, "initial_value"), name
                )
        with name_scope("Initializer") if hasattr(type(self), "handle") else contextlib.ExitStack():
            if isinstance(value, Tensor):
                value = initial_values.lifted(value, name)
            return convert_to_tensor(value, dtype, "initial_value")

    def _adopt(self, proto: Any, scope: str | None) -> None:
        """Stand for a variable whose ops are in the graph already."""

        def find(name: str) -> Any:
            return get_default_graph().as_graph_element(within(scope, name)) if name else None

        self._variable, self._snapshot = find(proto.variable_name), find(proto.snapshot_name)
        self._initializer_op = find(proto.initializer_name)
        self._initial_value = find(proto.initial_value_name)
        self.dtype = self._snapshot.dtype if proto.is_resource else self._variable.dtype
        self._trainable = proto.trainable
        self.synchronization = VariableSynchronization(proto.synchronization)
        self.aggregation = VariableAggregation(proto.aggregation)
        if proto.HasField("save_slice_info_def"):
            self._save_slice_info = SaveSliceInfo(
                save_slice_info_def=proto.save_slice_info_def, import_scope=scope
            )
        default_store().owners.setdefault(self._storage, self)

    # What each kind does in its own way

    def _build(
        self, scope: str, shape: TensorShape | None, validate_shape: bool, caching_device: Any
    ) -> None:
        raise NotImplementedError("Subclass RefVariable or ResourceVariable, not Variable.")

    def value(self) -> Tensor:
        """The tensor that stands for the variable in an op."""
        raise NotImplementedError

    def read_value(self) -> Tensor:
        """A new read, under the current control dependencies and device."""
        raise NotImplementedError

    def _is_initialized(self) -> Tensor:
        raise NotImplementedError

    def _update(self, kind: str, value: Any, use_locking: Any, name: str | None) -> Any:
        """Add an `Assign`, `AssignAdd` or `AssignSub`, and give the new value."""
        raise NotImplementedError

    # Description

    @property
    def name(self) -> str:
        return self._variable.name

    @functools.cached_property
    def _storage(self) -> Storage:
        return Storage.of(self._variable.op)

    @property
    def _shared_name(self) -> str:
        return self._variable.op.name

    @property
    def op(self) -> Operation:
        return self._variable.op

    @property
    def graph(self) -> Graph:
        return self._variable.graph

    @property
    def device(self) -> str:
        return self._variable.device

    @property
    def trainable(self) -> bool:
        return self._trainable

    @property
    def initializer(self) -> Operation:
        return self._initializer_op

    @property
    def initial_value(self) -> Tensor:
        return self._initial_value

    @property
    def shape(self) -> TensorShape:
        return TensorShape.of(state.variable_dims(self._variable))

    def get_shape(self) -> TensorShape:
        return self.shape

    def experimental_ref(self) -> _Reference:
        """A hashable stand-in, whose `deref()` is this variable."""
        return _Reference(self)

    def _get_save_slice_info(self) -> Any:
        return self._save_slice_info

    def _set_save_slice_info(self, save_slice_info: Any) -> None:
        self._save_slice_info = save_slice_info

    def to_proto(self, export_scope: str | None = None) -> Any:
        """A `VariableDef`, or None for a variable outside `export_scope`."""
        if export_scope and not self.name.startswith(export_scope):
            return None
        initial_value, slice_info = self._initial_value, self._save_slice_info
        return protos.VariableDef(
            variable_name=without(export_scope, self._variable.name),
            initializer_name=without(export_scope, self.initializer.name),
            snapshot_name=without(export_scope, self._snapshot.name),
            initial_value_name=without(export_scope, getattr(initial_value, "name", "")),
            save_slice_info_def=slice_info and slice_info.to_proto(export_scope),
            is_resource=not self.dtype.is_ref,
            trainable=self.trainable,
            synchronization=self.synchronization.value,
            aggregation=self.aggregation.value,
        )

    @staticmethod
    def from_proto(variable_def: Any, import_scope: str | None = None) -> Variable:
        """The variable that a `VariableDef` describes, from ops in the default graph."""
        return _create(variable_def=variable_def, import_scope=import_scope)

    def __repr__(self) -> str:
        return f"<tf.Variable '{self.name}' shape={self.shape} dtype={self.dtype.name}>"

    def __iter__(self) -> NoReturn:
        raise TypeError("'Variable' object is not iterable. Use tf.unstack, or put it in a list.")

    # Reading

    def _as_graph_element(self) -> Tensor:
        return self._snapshot

    def eval(self, session: Any = None) -> Any:
        """The value in `session`, or in the default one."""
        return self._as_graph_element().eval(session=session)

    def initialized_value(self) -> Tensor:
        """The value, or the initial value while there is none: for initializing others."""
        with self.graph.as_default(), init_scope():
            inputs = self._initializer_op.inputs
            initial = inputs[1] if len(inputs) == 2 else self._initial_value
            return control.cond(self._is_initialized(), self.read_value, lambda: initial)

    def sparse_read(self, indices: Any, name: str | None = None) -> Tensor:
        """The rows at `indices`."""
        return array.gather(self, indices, name=name)

    def gather_nd(self, indices: Any, name: str | None = None) -> Tensor:
        """The elements or slices at `indices`."""
        return array.gather_nd(self, indices, name=name)

    # Writing

    def assign(
        self, value: Any, use_locking: Any = False, name: str | None = None, read_value: bool = True
    ) -> Any:
        """Set the variable. Gives the new value or, without `read_value`, only the op."""
        result = self._update("Assign", value, use_locking, name)
        return result if read_value else result.op

    def assign_add(
        self, delta: Any, use_locking: Any = False, name: str | None = None, read_value: bool = True
    ) -> Any:
        """Add to the variable. Gives the new value or, without `read_value`, only the op."""
        result = self._update("AssignAdd", delta, use_locking, name)
        return result if read_value else result.op

    def assign_sub(
        self, delta: Any, use_locking: Any = False, name: str | None = None, read_value: bool = True
    ) -> Any:
        """Subtract from the variable. Gives the new value or, without `read_value`, only the op."""
        result = self._update("AssignSub", delta, use_locking, name)
        return result if read_value else result.op

    def load(self, value: Any, session: Any = None) -> None:
        """Set the variable now, without adding to the graph."""
        session = session_for(self.graph, session, f"load a value into '{self.name}'")
        session.run(self.initializer, {self.initializer.inputs[1]: value})

    def count_up_to(self, limit: int) -> Tensor:
        """Give the value and add one to it; OutOfRangeError once it has reached `limit`."""
        return state.count_up_to(self, limit)

    scatter_add, scatter_sub = _scatter("scatter_add"), _scatter("scatter_sub")
    scatter_mul, scatter_div = _scatter("scatter_mul"), _scatter("scatter_div")
    scatter_min, scatter_max = _scatter("scatter_min"), _scatter("scatter_max")
    scatter_update = _scatter("scatter_update")
    batch_scatter_update = _scatter("batch_scatter_update")
    scatter_nd_add, scatter_nd_sub = _scatter_nd("scatter_nd_add"), _scatter_nd("scatter_nd_sub")
    scatter_nd_update = _scatter_nd("scatter_nd_update")


_SIGNATURE = inspect.signature(Variable.__init__)


def _to_tensor(variable: Variable, dtype: Any, name: str | None, as_ref: bool) -> Tensor:
    return variable._variable if as_ref else variable.value()


register_tensor_conversion_function(Variable, _to_tensor)
