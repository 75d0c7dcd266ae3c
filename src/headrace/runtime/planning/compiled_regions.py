"""Ops made under `xla.compile` must all compile. This reports the ones that cannot."""

from __future__ import annotations

from collections.abc import Sequence

from headrace.base import errors
from headrace.graph import Operation, origin
from headrace.graph.regions import COMPILE_ATTR
from headrace.runtime.planning.ir import Call, Node, Replicate, Untraceable, walk
from headrace.runtime.planning.knowledge import Knowledge

_ADVICE = "Move them out of the region, or drop the region: Headrace compiles what it can anyway."


def check(nodes: Sequence[Node], knowledge: Knowledge) -> None:
    offenders = [
        (node.op, reason)
        for node in walk(nodes)
        if isinstance(node, Call)
        and COMPILE_ATTR in node.op.attrs
        and (reason := knowledge.host_reason(node))
    ]
    if offenders:
        raise refusal(offenders, _ADVICE)


def refuse_if_inside(obstacle: Untraceable) -> None:
    culprit = obstacle.culprit
    is_inside = culprit and COMPILE_ATTR in culprit.op.attrs and not obstacle.is_benign
    if culprit and (is_inside or isinstance(obstacle.node, Replicate)):
        raise refusal([(culprit.op, str(obstacle))], _ADVICE) from None


def refusal(offenders: list[tuple[Operation, str]], advice: str) -> errors.OpError:
    lines = [
        f"  '{op.name}' ({op.type}), made at {origin.brief(op.frames)}, {reason}"
        for op, reason in offenders
    ]
    return errors.InvalidArgumentError.of(
        "\n".join(["Detected unsupported operations when trying to compile:", *lines, advice])
    ).attach(offenders[0][0])
