"""State other than variables that a `Scaffold` creates and waits for."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from headrace.base import dtypes
from headrace.graph import GraphKeys, Operation, Tensor, constant, name_scope
from headrace.graph.scopes import add_to_collection, get_collection
from headrace.ops import array, basics, math


class Resource(NamedTuple):
    handle: Tensor
    create: Any
    is_initialized: Tensor


def register_resource(
    handle: Tensor, create_op: Any, is_initialized_op: Tensor, is_shared: bool = True
) -> None:
    """Have it created by the chief if it is shared, and otherwise by every worker."""
    key = GraphKeys.RESOURCES if is_shared else GraphKeys.LOCAL_RESOURCES
    add_to_collection(key, Resource(handle, create_op, is_initialized_op))


def shared_resources() -> list[Resource]:
    return get_collection(GraphKeys.RESOURCES)


def local_resources() -> list[Resource]:
    return get_collection(GraphKeys.LOCAL_RESOURCES)


def initialize_resources(resource_list: Sequence[Resource], name: str = "init") -> Operation:
    return basics.group(*(resource.create for resource in resource_list), name=name)


def report_uninitialized_resources(
    resource_list: Sequence[Resource] | None = None, name: str = "report_uninitialized_resources"
) -> Tensor:
    """The names of the handles whose resource has not been created; by default, of all."""
    if resource_list is None:
        resource_list = shared_resources() + local_resources()
    with name_scope(name):
        if not resource_list:
            return constant([], dtypes.string)
        unset = math.logical_not(array.stack([r.is_initialized for r in resource_list]))
        return array.boolean_mask(constant([r.handle.name for r in resource_list]), unset)
