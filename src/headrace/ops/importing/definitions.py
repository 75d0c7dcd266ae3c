"""Finding the `Op` of a type, or making one that stands in for an op that Headrace lacks."""

from __future__ import annotations

import functools
import importlib
import pkgutil
from collections.abc import Sequence
from typing import Any, NoReturn

from headrace import ops
from headrace.base import dtypes, errors
from headrace.base.dtypes import DType
from headrace.graph import Graph, Namespace, Op, Operation, registry
from headrace.graph.functions import FunctionGraph
from headrace.graph.signature import Arg, Schema

#: The library above this layer that defines ops of its own. It registers them when it loads.
_DATASETS = "headrace.lib.data.ops"


class Unsupported(Exception):
    """A node that is sound, but that Headrace cannot run. The message is a noun phrase."""


@functools.cache
def _load_all() -> None:
    for package in (ops, importlib.import_module(_DATASETS)):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            importlib.import_module(module.name)


def find(op_type: str) -> Op | None:
    if op_type not in registry.OPS:
        _load_all()
    return registry.OPS.get(op_type)


def new_body() -> FunctionGraph:
    """The graph for a function that a dataset applies."""
    return importlib.import_module(f"{_DATASETS}.calls").Body()


class StandIn(Op):
    """The kind of one node that cannot run. It keeps the node's type, so that exports do too."""

    def __init__(
        self, op_type: str, reason: str, inputs: int, outputs: Sequence[DType | None]
    ) -> None:
        super().__init__(f"{op_type}()", host=True, stateful=True, is_registered=False)
        self.name, self.reason = op_type, reason
        #: The outputs whose type the graph does not state.
        self.guessed = {index for index, dtype in enumerate(outputs) if dtype is None}
        self.schema = Schema(
            tuple(Arg(f"input_{index}", dtypes.variant) for index in range(inputs)),
            tuple(Arg(f"output_{i}", dtype or dtypes.float32) for i, dtype in enumerate(outputs)),
            {},
        )
        self.numpy(_refuse)

    def __reduce__(self) -> tuple[Any, ...]:
        outputs = [arg.dtype for arg in self.schema.outputs]
        return StandIn, (self.name, self.reason, len(self.schema.inputs), outputs)


def _refuse(xp: Namespace, *inputs: Any, op: Operation) -> NoReturn:
    assert isinstance(op.definition, StandIn)
    raise errors.NotFoundError.of(
        f"Op type not registered '{op.type}' in Headrace, and this run needs it. "
        + describe(lacking(op.graph))
    )


def lacking(graph: Graph) -> dict[str, list[Operation]]:
    """The ops of the graph and of its functions that cannot run, by what Headrace lacks."""
    found: dict[str, list[Operation]] = {}
    for op in graph.get_operations():
        if isinstance(kind := op.definition, StandIn):
            found.setdefault(f"{op.type} ({kind.reason})" if kind.reason else op.type, []).append(
                op
            )
        for body in (value for value in op.attrs.values() if isinstance(value, Graph)):
            for what, inner in lacking(body).items():
                found.setdefault(what, []).extend(inner)
    return dict(sorted(found.items()))


def describe(missing: dict[str, list[Operation]]) -> str:
    listed = (
        f"\n  {what}: '{ops[0].name}'" + (f" and {len(ops) - 1} more" if ops[1:] else "")
        for what, ops in missing.items()
    )
    return (
        f"The imported graph has ops that Headrace cannot run:{''.join(listed)}\n"
        "Only a run that needs one fails. Feed its outputs, or replace them through input_map."
    )
