"""`Optimizer`: what all optimizers share, and the methods that subclasses fill in."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from headrace.base import dtypes, nest
from headrace.base.dtypes import DType
from headrace.graph import (
    Graph,
    GraphKeys,
    IndexedSlices,
    Operation,
    Tensor,
    control_dependencies,
    convert_to_tensor,
    get_default_graph,
    init_scope,
    name_scope,
    scopes,
)
from headrace.graph.sparse import convert_to_tensor_or_indexed_slices
from headrace.graph.storage import declared_by
from headrace.lib import variables
from headrace.lib.tracking import Trackable
from headrace.lib.train import slots
from headrace.lib.variables.store import default_store
from headrace.ops import basics, gradients, math, state, updates

Pairs = list[tuple[Any, Any]]


_SPARSE_HOOKS = ("_apply_sparse", "_resource_apply_sparse", "_apply_sparse_shared")


def variable_key(var: Any) -> Any:
    """The variable itself, if `var` is its reference or was rebuilt from its proto."""
    storage = var._storage if isinstance(var, variables.Variable) else declared_by(var)
    with var.graph.as_default():
        return default_store().owners.get(storage, var) if storage else var


def cast_like(var: Any, *values: Any) -> list[Tensor]:
    """Hyperparameters in the dtype of `var`."""
    return [math.cast(value, var.dtype.base_dtype) for value in values]


class Optimizer(Trackable):
    """Adds the ops that train a model.

    A subclass gives `_apply_dense` and `_apply_sparse`, and their `_resource_` twins for resource
    variables; if it needs them, also `_create_slots`, `_prepare` and `_finish`. Headrace's own
    give one `_update` for all four, and keep TensorFlow's private names, since programs read `_lr`.
    """

    GATE_NONE = 0
    GATE_OP = 1
    GATE_GRAPH = 2

    #: Slots that start as zeros, and whether `_update` copes with rows that are only padding.
    _zero_slots: tuple[str, ...] = ()
    _takes_padding = True

    def __init__(self, use_locking: bool, name: str) -> None:
        if not name:
            raise ValueError("Must specify the optimizer name")
        self._use_locking = use_locking
        self._name = name
        self._slots: dict[str, dict[Any, Any]] = {}
        self._non_slot_dict: dict[tuple[str, Graph | None], Any] = {}

    def get_name(self) -> str:
        return self._name

    def minimize(
        self,
        loss: Any,
        global_step: Any = None,
        var_list: Any = None,
        gate_gradients: int = GATE_OP,
        aggregation_method: Any = None,
        colocate_gradients_with_ops: bool = False,
        name: str | None = None,
        grad_loss: Any = None,
    ) -> Operation:
        """An op that takes one step down `loss`: `compute_gradients`, then `apply_gradients`."""
        pairs = self.compute_gradients(
            loss,
            var_list=var_list,
            gate_gradients=gate_gradients,
            aggregation_method=aggregation_method,
            colocate_gradients_with_ops=colocate_gradients_with_ops,
            grad_loss=grad_loss,
        )
        if all(grad is None for grad, _ in pairs):
            raise _no_gradients(pairs, getattr(loss, "name", "The loss"))
        return self.apply_gradients(pairs, global_step=global_step, name=name)

    def compute_gradients(
        self,
        loss: Any,
        var_list: Any = None,
        gate_gradients: int = GATE_OP,
        aggregation_method: Any = None,
        colocate_gradients_with_ops: bool = False,
        grad_loss: Any = None,
    ) -> Pairs:
        """A (gradient, variable) pair for each of `var_list`, by default all that are trainable.

        The gradient is None where `loss` does not depend on the variable.
        """
        if gate_gradients not in (self.GATE_NONE, self.GATE_OP, self.GATE_GRAPH):
            raise ValueError(
                "gate_gradients must be one of: Optimizer.GATE_NONE, Optimizer.GATE_OP, "
                f"Optimizer.GATE_GRAPH. Not {gate_gradients}"
            )
        loss = self._call_if_callable(loss)
        self._assert_valid_dtypes([loss] if grad_loss is None else [loss, grad_loss])
        if var_list is None:
            var_list = scopes.get_collection(GraphKeys.TRAINABLE_VARIABLES)
            var_list += scopes.get_collection(GraphKeys.TRAINABLE_RESOURCE_VARIABLES)
        var_list = nest.flatten(var_list)
        if not var_list:
            raise ValueError(
                "No variables to optimize. Build the model first, and check var_list and that "
                "its variables are trainable."
            )
        grads = gradients.gradients(
            loss,
            var_list,
            grad_ys=grad_loss,
            gate_gradients=gate_gradients == self.GATE_OP,
            aggregation_method=aggregation_method,
            colocate_gradients_with_ops=colocate_gradients_with_ops,
        )
        if gate_gradients == self.GATE_GRAPH:
            grads = basics.tuple_(grads)
        pairs = list(zip(grads, var_list, strict=True))
        self._assert_valid_dtypes([var for grad, var in pairs if grad is not None])
        return pairs

    def apply_gradients(
        self, grads_and_vars: Iterable[Any], global_step: Any = None, name: str | None = None
    ) -> Operation:
        """An op that updates each variable by its gradient, and then adds one to `global_step`."""
        given = [(_as_gradient(grad), var) for grad, var in grads_and_vars]
        if not given:
            raise ValueError(
                "No variables provided. If grads_and_vars is a zip(), it may have been used up "
                "already: make it a list."
            )
        pairs = [(grad, var) for grad, var in given if grad is not None]
        if not pairs:
            raise _no_gradients(given, "The loss")
        for _, var in pairs:
            _check_updatable(var)
        with init_scope():
            self._create_slots([var for _, var in pairs])
        with name_scope(name, self._name) as scope:
            self._prepare()
            steps = []
            for grad, var in pairs:
                with name_scope(f"update_{var.op.name}"), scopes.colocate_with(var):
                    steps.append(self._update_variable(grad, var))
            if global_step is None:
                step = self._finish(steps, scope)
            else:
                with control_dependencies([self._finish(steps, "update")]):
                    step = _increment(global_step, scope)
        step = step.op if isinstance(step, Tensor) else step
        if step not in (train_ops := get_default_graph().get_collection_ref(GraphKeys.TRAIN_OP)):
            train_ops.append(step)
        return step

    def get_slot(self, var: Any, name: str) -> Any:
        """The slot of that name that was made for `var`, or None."""
        return self._slots.get(name, {}).get(variable_key(var))

    def get_slot_names(self) -> list[str]:
        return sorted(self._slots)

    def variables(self) -> list[Any]:
        """The optimizer's own state in the default graph, sorted by name."""
        owned = [slot for named in self._slots.values() for slot in named.values()]
        owned += self._non_slot_variables()
        graph = get_default_graph()
        return sorted((var for var in owned if var.graph is graph), key=lambda var: var.name)

    def _dependencies(self) -> dict[str, Any]:
        """Slots belong to a variable and an optimizer both, so they are not among these."""
        graph = get_default_graph()
        return {name: var for (name, own), var in self._non_slot_dict.items() if own is graph}

    def _update_variable(self, grad: Any, var: Any) -> Any:
        by_handle = slots.is_resource_variable(var)
        constraint = getattr(var, "constraint", None)
        if isinstance(grad, IndexedSlices):
            if constraint is not None:
                raise RuntimeError(
                    f"Cannot use a constraint function on a sparse variable ({var.op.name}). "
                    "Make its gradient dense with tf.convert_to_tensor."
                )
            if by_handle:
                return self._resource_apply_sparse_duplicate_indices(grad.values, var, grad.indices)
            return self._apply_sparse_duplicate_indices(grad, var)
        step = (self._resource_apply_dense if by_handle else self._apply_dense)(grad, var)
        if constraint is None:
            return step
        with control_dependencies([step]):
            return var.assign(constraint(var))

    # For subclasses to override

    def _create_slots(self, var_list: Sequence[Any]) -> None:
        """Make the state that updating these variables needs."""
        for var in var_list:
            for name in self._zero_slots:
                self._zeros_slot(var, name, self._name)

    def _prepare(self) -> None:
        """Make the tensors that all the updates share."""

    def _update(self, grad: Tensor, var: Any, indices: Tensor | None) -> Operation:
        """Step `var`: all of it, or the rows `indices`, of which none is repeated."""
        kind, by_handle = "dense" if indices is None else "sparse", slots.is_resource_variable(var)
        raise NotImplementedError(
            f"{type(self).__name__} must define {'_resource' * by_handle}_apply_{kind} for {kind} "
            f"gradients{' of resource variables' * by_handle}."
        )

    def _apply_dense(self, grad: Tensor, var: Any) -> Any:
        return self._update(grad, var, None)

    def _resource_apply_dense(self, grad: Tensor, handle: Any) -> Any:
        return self._update(grad, handle, None)

    def _apply_sparse(self, grad: IndexedSlices, var: Any) -> Any:
        return self._update(grad.values, var, grad.indices)

    def _resource_apply_sparse(self, grad: Tensor, handle: Any, indices: Tensor) -> Any:
        return self._update(grad, handle, indices)

    def _apply_sparse_duplicate_indices(self, grad: IndexedSlices, var: Any) -> Any:
        values, indices = self._sum_duplicates(grad.values, grad.indices)
        return self._apply_sparse(IndexedSlices(values, indices, grad.dense_shape), var)

    def _resource_apply_sparse_duplicate_indices(
        self, grad: Tensor, handle: Any, indices: Tensor
    ) -> Any:
        values, indices = self._sum_duplicates(grad, indices)
        return self._resource_apply_sparse(values, handle, indices)

    def _finish(self, update_ops: list[Any], name_scope: str) -> Any:
        """The op, named `name_scope`, that completes a step."""
        return basics.group(*update_ops, name=name_scope)

    def _valid_dtypes(self) -> set[DType]:
        return {dtypes.float16, dtypes.bfloat16, dtypes.float32, dtypes.float64}

    # For subclasses to call

    def _sum_duplicates(self, values: Tensor, indices: Tensor) -> tuple[Tensor, Tensor]:
        # Padding lets the step compile, but a subclass's own sparse code must not see it.
        hooks = [getattr(self, name) for name in _SPARSE_HOOKS if hasattr(self, name)]
        ours = all(getattr(hook, "__module__", "").startswith(__package__) for hook in hooks)
        return updates.sum_duplicates(values, indices, padded=ours and self._takes_padding)

    def _setting(self, value: Any, name: str) -> Tensor:
        return convert_to_tensor(self._call_if_callable(value), name=name)

    def _filled_slot(self, var: Any, value: float, slot_name: str, op_name: str) -> Any:
        dtype = var.dtype.base_dtype
        return self._get_or_make_slot_with_initializer(
            var, slots.filler(var, value, dtype), var.shape, dtype, slot_name, op_name
        )

    def _apply_formula(
        self,
        update: updates.Update,
        var: Any,
        slot_names: list[str],
        inputs: list[Any],
        indices: Tensor | None,
        **flags: bool,
    ) -> Operation:
        tables = [var, *(self.get_slot(var, name) for name in slot_names)]
        return update(*tables, *inputs, indices=indices, use_locking=self._use_locking, **flags)

    def _slot_dict(self, slot_name: str) -> dict[Any, Any]:
        return self._slots.setdefault(slot_name, {})

    def _slot(self, var: Any, slot_name: str, create: Callable[..., Any], *arguments: Any) -> Any:
        named, key = self._slot_dict(slot_name), variable_key(var)
        if key not in named:
            named[key] = create(var, *arguments)
        return named[key]

    def _get_or_make_slot(self, var: Any, val: Tensor, slot_name: str, op_name: str) -> Any:
        return self._slot(var, slot_name, slots.create_slot, val, op_name)

    def _get_or_make_slot_with_initializer(
        self, var: Any, initializer: Any, shape: Any, dtype: Any, slot_name: str, op_name: str
    ) -> Any:
        create = slots.create_slot_with_initializer
        return self._slot(var, slot_name, create, initializer, shape, dtype, op_name)

    def _zeros_slot(self, var: Any, slot_name: str, op_name: str) -> Any:
        return self._slot(var, slot_name, slots.create_zeros_slot, op_name)

    def _create_non_slot_variable(self, initial_value: Any, name: str, colocate_with: Any) -> Any:
        """The optimizer's one variable of that name in the graph of `colocate_with`."""
        key = (name, colocate_with.graph)
        if key not in self._non_slot_dict:
            with scopes.colocate_with(colocate_with):
                self._non_slot_dict[key] = variables.Variable(
                    initial_value,
                    name=name,
                    trainable=False,
                    use_resource=slots.is_resource_variable(colocate_with),
                )
        return self._non_slot_dict[key]

    def _get_non_slot_variable(self, name: str, graph: Graph | None = None) -> Any:
        return self._non_slot_dict.get((name, graph))

    def _non_slot_variables(self) -> Iterable[Any]:
        return self._non_slot_dict.values()

    def _call_if_callable(self, param: Any) -> Any:
        return param() if callable(param) else param

    def _assert_valid_dtypes(self, tensors: Iterable[Any]) -> None:
        valid = self._valid_dtypes()
        for tensor in tensors:
            if not isinstance(getattr(tensor, "dtype", None), DType):
                raise TypeError(f"An optimizer needs a tensor here, not {tensor!r}.")
            if tensor.dtype.base_dtype not in valid:
                raise ValueError(
                    f"Invalid type {tensor.dtype.base_dtype!r} for {tensor.name}, expected: "
                    f"{sorted(dtype.name for dtype in valid)}."
                )


def _as_gradient(grad: Any) -> Any:
    try:
        return None if grad is None else convert_to_tensor_or_indexed_slices(grad)
    except TypeError:
        raise TypeError(
            f"Gradient must be convertible to a Tensor or IndexedSlices, or None: {grad}"
        ) from None


def _check_updatable(var: Any) -> None:
    if not (isinstance(var, variables.Variable) or (isinstance(var, Tensor) and var.dtype.is_ref)):
        raise NotImplementedError(
            f"Trying to update a Tensor, {var!r}: only variables can be trained, and each pair "
            "must be (gradient, variable)."
        )


def _no_gradients(pairs: Pairs, loss: str) -> ValueError:
    names = [getattr(var, "name", var) for _, var in pairs]
    return ValueError(
        f"No gradients provided for any variable: {names}. {loss} does not depend on them, or "
        "only through ops that have no gradient, such as argmax, round or a cast to an integer."
    )


def _increment(global_step: Any, name: str) -> Any:
    with scopes.colocate_with(global_step):
        if state.is_ref(global_step):
            return state.assign_add(global_step, 1, name=name)
        return state.AssignAddVariableOp(global_step.handle, 1, dtype=global_step.dtype, name=name)
