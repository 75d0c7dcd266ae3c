"""Looking rows up in a table that may be split into shards."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from headrace.base import dtypes
from headrace.base.device_spec import DeviceSpec
from headrace.graph import Tensor, colocate_with, convert_to_tensor, dims, is_tensor, name_scope
from headrace.ops import array, basics, math


def embedding_lookup(
    params: Any,
    ids: Any,
    partition_strategy: str = "mod",
    name: str | None = None,
    validate_indices: bool = True,
    max_norm: Any = None,
) -> Tensor:
    """The rows `ids` of a table, each scaled down to `max_norm` if it is longer.

    `params` is the table or its shards, to which rows are dealt in turn ("mod") or in blocks
    ("div"). Ids are always checked, whatever `validate_indices` says.
    """
    if hasattr(params, "_get_variable_list"):  # a partitioned variable
        params = list(params)
    if params is None or (isinstance(params, list | tuple) and not params):
        raise ValueError("Need at least one param")
    shards = params if isinstance(params, list) else [params]
    with name_scope(name, "embedding_lookup", [*shards, ids]) as scope:
        shards = [s if is_tensor(s) else convert_to_tensor(s, name="params") for s in shards]
        ids = convert_to_tensor(ids, name="ids")
        if len(shards) > 1:
            return _clipped(_from_shards(shards, ids, partition_strategy), ids, max_norm)
        with colocate_with(shards[0]):
            rows = _clipped(array.gather(shards[0], ids, name=scope), ids, max_norm)
        return basics.identity(rows)


def _clipped(rows: Tensor, ids: Tensor, max_norm: Any) -> Tensor:
    if max_norm is None:
        return rows
    if rows.dims is None or ids.dims is None:
        return math.clip_by_norm(rows, max_norm, math.range(array.rank(ids), array.rank(rows)))
    return math.clip_by_norm(rows, max_norm, list(range(len(ids.dims), len(rows.dims))))


def _from_shards(shards: Sequence[Any], ids: Tensor, strategy: str) -> Tensor:
    flat = array.reshape(ids, [-1])
    owners, local = _locate(shards, flat, strategy)
    tasks = {(spec.job, spec.task) for spec in (DeviceSpec.from_string(s.device) for s in shards)}
    has_empty = any(shard.shape[:1].num_elements() == 0 for shard in shards)
    collect = _gather_routed if len(tasks) > 1 or has_empty else _gather_masked
    rows = collect(shards, math.cast(owners, dtypes.int32), local)
    result = array.reshape(
        rows, array.concat([array.shape(ids), array.shape(rows)[1:]], 0), name="Reshape_1"
    )
    row_dims = dims.merge(*(shard.shape[1:].as_tuple() for shard in shards))
    result.set_shape(ids.shape.concatenate(row_dims))
    return result


def _locate(shards: Sequence[Any], ids: Tensor, strategy: str) -> tuple[Tensor, Tensor]:
    """The shard of each id, and its row there. An id outside the table gets a row outside it."""
    count = len(shards)
    if strategy == "mod":
        return ids % count, ids // count
    if strategy != "div":
        raise ValueError(f"Unrecognized partition strategy: {strategy}. Use 'mod' or 'div'.")
    rows = math.cast(sum(_row_count(shard) for shard in shards), ids.dtype)
    short, longer = rows // count, rows % count  # the first `longer` shards have one more row
    owners = math.maximum(ids // (short + 1), (ids - longer) // math.maximum(short, 1))
    owners = math.minimum(math.maximum(owners, 0), count - 1)
    return owners, ids - owners * short - math.minimum(owners, longer)


def _row_count(shard: Any) -> Any:
    known = shard.shape[:1].num_elements()
    with colocate_with(shard):
        return array.shape(shard)[0] if known is None else known


def _gather_masked(shards: Sequence[Any], owners: Tensor, local: Tensor) -> Tensor:
    """Read a row from every shard for every id and keep the right one, so that shapes are fixed.

    For another's id a shard re-reads a row of its own ids, so that a sparse optimizer touches no
    further row. A shard that owns none of the ids has to read its first.
    """
    rows: Any = None
    for number, shard in enumerate(shards):
        mine = math.equal(owners, number)
        mask = math.cast(mine, local.dtype)
        wanted = local * mask
        wanted += math.reduce_max(array.concat([wanted, [0]], 0)) * (1 - mask)
        with colocate_with(shard):
            found = array.gather(shard, wanted)
        rows = found if rows is None else array.where(mine, found, rows)
    return rows


def _gather_routed(shards: Sequence[Any], owners: Tensor, local: Tensor) -> Tensor:
    """Ask each shard for its own rows alone, so that no others cross the network."""
    wanted = array.dynamic_partition(local, owners, len(shards))
    places = array.dynamic_partition(math.range(array.size(local)), owners, len(shards))
    found = []
    for shard, rows in zip(shards, wanted, strict=True):
        with colocate_with(shard):
            found.append(array.gather(shard, rows))
    return array.dynamic_stitch(places, found)
