"""Ops made under `xla.compile` must all compile. This reports the ones that cannot."""

from __future__ import annotations

from collections.abc import Sequence

from headrace.base import errors
from headrace.graph import Operation, origin
from headrace.runtime.ir import Call, Node, walk
from headrace.runtime.planning.knowledge import Knowledge
from headrace.runtime.segment import Untraceable

REGION_ATTR = "_xla_compile_id"


def check(nodes: Sequence[Node], knowledge: Knowledge) -> None:
    offenders = [
        (node.op, reason)
        for node in walk(nodes)
        if isinstance(node, Call)
        and REGION_ATTR in node.op.attrs
        and (reason := knowledge.host_reason(node))
    ]
    if offenders:
        raise _refusal(offenders)


def refuse_if_inside(obstacle: Untraceable) -> None:
    if obstacle.culprit and REGION_ATTR in obstacle.culprit.op.attrs:
        raise _refusal([(obstacle.culprit.op, str(obstacle))]) from None


def _refusal(offenders: list[tuple[Operation, str]]) -> errors.OpError:
    lines = [
        f"  '{op.name}' ({op.type}), made at {origin.brief(op.frames)}, {reason}"
        for op, reason in offenders
    ]
    return errors.InvalidArgumentError.of(
        "Detected unsupported operations when trying to compile a region:\n"
        + "\n".join(lines)
        + "\nMove them out of the region, or drop the region: Headrace compiles what it can anyway."
    ).attach(offenders[0][0])
