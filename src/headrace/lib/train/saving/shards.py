"""Running a sharded saver's ops so that the shards are those of one save.

The ops are TensorFlow's, which give each shard the same name in every save. Each run here feeds
them a name of its own, so saves that overlap share no file, and V1 shards replace the old at once.
"""

from __future__ import annotations

import os
from typing import Any

from headrace.base import staging
from headrace.base.walking import reachable
from headrace.formats.checkpoint import committing, v1
from headrace.formats.checkpoint.leftovers import clear_leftovers
from headrace.graph import Operation
from headrace.ops import checkpoints


def save(session: Any, saver_def: Any, prefix: str) -> str:
    """Gives the prefix or, for the shards of a V1 checkpoint, their pattern."""
    result = session.graph.as_graph_element(saver_def.save_tensor_name)
    ops, suffix = list(reachable([result.op], _awaited)), staging.new_suffix()
    stems = {op.inputs[0].name for op in ops if op.definition is checkpoints.ShardedFilename}
    is_v1 = result.op.definition is checkpoints.ShardedFilespec
    is_merged = any(op.definition is checkpoints.MergeV2Checkpoints for op in ops)
    feeds = {saver_def.filename_tensor_name: os.fsencode(prefix)}
    if len(stems) != 1 or not (is_v1 or is_merged):  # one shard, or ops of the program's own
        return os.fsdecode(session.run(result, feeds))
    clear_leftovers(os.path.dirname(prefix))
    try:
        saved = os.fsdecode(
            session.run(result, feeds | {stems.pop(): os.fsencode(prefix + suffix)})
        )
        if is_v1:
            v1.commit_shards(prefix, suffix, int(saved.rpartition("-")[2]))
    except BaseException:
        committing.settle(prefix, suffix)
        raise
    return saved.replace(suffix, "")


def _awaited(op: Operation) -> list[Operation]:
    """The ops that `op` waits for, short of those that give the values to save."""
    is_saving = op.definition in (checkpoints.SaveV2, checkpoints.SaveSlices)
    inputs = op.inputs[:1] if is_saving else op.inputs
    return [*op.control_inputs, *(tensor.op for tensor in inputs)]
