"""The two kinds of variable: one reached by a reference, and one by a handle."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any, NoReturn

from headrace.base.shapes import TensorShape
from headrace.graph import (
    Operation,
    Tensor,
    colocate_with,
    control_dependencies,
    convert_to_tensor,
    get_default_graph,
    name_scope,
    registry,
)
from headrace.graph.scopes import graph_of
from headrace.lib.variables.initial_values import guarded
from headrace.lib.variables.variable import Variable
from headrace.ops import state
from headrace.ops.basics import identity


@contextlib.contextmanager
def _only_on(device: Any) -> Iterator[None]:
    with colocate_with(None, ignore_existing=True), get_default_graph().device(device):
        yield


class RefVariable(Variable):
    """A variable that ops read when they run, and whose dtype ends in `_ref`."""

    def _build(
        self, scope: str, shape: TensorShape | None, validate_shape: bool, caching_device: Any
    ) -> None:
        initial = self._initial_value
        if validate_shape and not initial.shape.is_fully_defined():
            raise ValueError(
                f"initial_value must have a shape specified: {initial}. Give it one with "
                "set_shape, or pass validate_shape=False."
            )
        if shape is None and validate_shape:
            shape = initial.shape
        container = get_default_graph().scopes.container
        ref = state.VariableV2(shape=shape, dtype=initial.dtype, container=container, name=scope)
        self._variable, self.dtype = ref, ref.dtype
        value = guarded(initial, ref.op.name)
        self._initializer_op = state.Assign(ref, value, validate_shape=validate_shape).op
        with colocate_with(ref) if caching_device is None else _only_on(caching_device):
            self._snapshot = identity(ref, "read")

    def _ref(self) -> Tensor:
        return self._variable

    _as_graph_element = _ref

    def value(self) -> Tensor:
        return self._snapshot

    def read_value(self) -> Tensor:
        return identity(self._variable, "read")

    def set_shape(self, shape: Any) -> None:
        """Add to what is known of the shape."""
        self._variable.set_shape(shape)
        self._snapshot.set_shape(shape)

    def _is_initialized(self) -> Tensor:
        return state.IsVariableInitialized(self._variable)

    def _update(self, kind: str, value: Any, use_locking: Any, name: str | None) -> Tensor:
        return registry.lookup(kind)(self._variable, value, use_locking=use_locking, name=name)


class ResourceVariable(Variable):
    """A variable whose every use is a read of its own, which later writes leave alone."""

    def _build(
        self, scope: str, shape: TensorShape | None, validate_shape: bool, caching_device: Any
    ) -> None:
        initial = self._initial_value
        shape = initial.shape if shape is None else shape
        self.dtype = initial.dtype.base_dtype
        self._variable = handle = state.VarHandleOp(
            shape=shape,
            dtype=self.dtype,
            container=get_default_graph().scopes.container,
            shared_name=scope[:-1],
            name=scope,
        )
        value = guarded(initial, handle.op.name)
        with _only_on(handle.device):
            with name_scope("IsInitialized"):
                self.is_initialized()
            self._initializer_op = state.AssignVariableOp(handle, value, name="Assign")
        with name_scope("Read"):
            self._snapshot = self._read()
            if caching_device is not None:
                with _only_on(caching_device):
                    self._snapshot = identity(self._snapshot)

    @property
    def handle(self) -> Tensor:
        return self._variable

    @property
    def create(self) -> Operation:
        return self._initializer_op

    def _read(self) -> Tensor:
        with _building_beside(self), _only_on(self.device):
            value = state.ReadVariableOp(self.handle, dtype=self.dtype)
        value.set_shape(self.shape)
        return value

    def value(self) -> Tensor:
        is_cached = self._snapshot.op.type == "Identity"
        return self._snapshot if is_cached else self._read()

    def read_value(self) -> Tensor:
        with name_scope("Read", values=[self.handle]):
            value = self._read()
        return identity(value)

    def set_shape(self, shape: Any) -> None:
        """Add to what is known of the shape."""
        self._snapshot.set_shape(shape)

    @property
    def shape(self) -> TensorShape:
        return self._snapshot.shape if hasattr(self, "_snapshot") else super().shape

    def is_initialized(self, name: str | None = None) -> Tensor:
        """Whether the variable has a value."""
        return state.VarIsInitializedOp(self.handle, name=name)

    _is_initialized = is_initialized

    def _update(self, kind: str, value: Any, use_locking: Any, name: str | None) -> Variable:
        with _building_beside(self):
            value = convert_to_tensor(value, self.dtype)
            op = registry.lookup(f"{kind}VariableOp")(self.handle, value, name=name)
            return self._lazy_read(op)

    def _lazy_read(self, op: Operation) -> Variable:
        """The variable as it is once `op` has updated it."""
        return UpdatedVariable(self, op)

    def _refuse_in_place(self, other: Any) -> NoReturn:
        raise RuntimeError(
            "Variable += value not supported, nor are -=, *= and /=. Change the variable with "
            "assign or assign_add, or write `x = x + value` for a new tensor."
        )

    __iadd__ = __isub__ = __imul__ = __itruediv__ = __ipow__ = _refuse_in_place


def _building_beside(variable: Variable) -> contextlib.AbstractContextManager[Any]:
    """Makes the variable's graph the default, unless a function's body is being built."""
    return graph_of([variable]).as_default()


class UpdatedVariable(ResourceVariable):
    """What updating a resource variable gives: the same variable, read after the update."""

    def __init__(self, variable: ResourceVariable, update: Operation) -> None:
        vars(self).update(vars(variable))
        self._update_op = update
        self._snapshot = self._read()

    @property
    def op(self) -> Operation:
        return self._update_op

    @property
    def name(self) -> str:
        return self._update_op.name

    def _read(self) -> Tensor:
        with _building_beside(self), control_dependencies([self._update_op]):
            return super()._read()

    def _update(self, kind: str, value: Any, use_locking: Any, name: str | None) -> Variable:
        with _building_beside(self), control_dependencies([self._update_op]):
            return super()._update(kind, value, use_locking, name)


def is_resource_variable(var: Any) -> bool:
    return isinstance(var, ResourceVariable)
