"""Looking rows up in a table that may be split into shards."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from headrace.base import dtypes
from headrace.graph import Tensor, colocate_with, convert_to_tensor, dims, is_tensor, name_scope
from headrace.graph.regions import COMPILE_ATTR
from headrace.ops import array, basics, math
from headrace.ops.common import NO_ROW, PADDED_ROWS_ATTR

Read = Callable[[Any, Tensor], Tensor]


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
    return look_up_and_transform(params, ids, partition_strategy, name, max_norm)


def look_up_and_transform(
    params: Any,
    ids: Any,
    partition_strategy: str = "mod",
    name: str | None = None,
    max_norm: Any = None,
    transform_fn: Callable[[Tensor], Tensor] | None = None,
) -> Tensor:
    """`embedding_lookup`, with `transform_fn` mapping a batch of rows beside their shard."""
    if hasattr(params, "_get_variable_list"):  # a partitioned variable
        params = list(params)
    if params is None or (isinstance(params, list | tuple) and not params):
        raise ValueError("Need at least one param")
    shards = params if isinstance(params, list) else [params]
    with name_scope(name, "embedding_lookup", [*shards, ids]) as scope:
        shards = [s if is_tensor(s) else convert_to_tensor(s, name="params") for s in shards]
        ids = convert_to_tensor(ids, name="ids")

        def read(shard: Any, rows: Tensor, name: str | None = None) -> Tensor:
            with colocate_with(shard):
                found = array.gather(shard, rows, name=name)
                return transform_fn(_clipped(found, rows, max_norm)) if transform_fn else found

        if transform_fn:
            return _from_shards(read, shards, ids, partition_strategy)
        if len(shards) == 1:
            with colocate_with(shards[0]):
                rows = _clipped(read(shards[0], ids, scope), ids, max_norm)
            return basics.identity(rows)
        rows = _from_shards(read, shards, ids, partition_strategy)
        row_dims = dims.merge(*(shard.shape[1:].as_tuple() for shard in shards))
        rows.set_shape(ids.shape.concatenate(row_dims))
        return _clipped(rows, ids, max_norm)


def _clipped(rows: Tensor, ids: Tensor, max_norm: Any) -> Tensor:
    if max_norm is None:
        return rows
    if rows.dims is None or ids.dims is None:
        return math.clip_by_norm(rows, max_norm, math.range(array.rank(ids), array.rank(rows)))
    return math.clip_by_norm(rows, max_norm, list(range(len(ids.dims), len(rows.dims))))


def _from_shards(read: Read, shards: Sequence[Any], ids: Tensor, strategy: str) -> Tensor:
    flat = array.reshape(ids, [-1])
    owners, local = _locate(shards, flat, strategy)
    has_empty = any(shard.shape[:1].num_elements() == 0 for shard in shards)
    collect = _gather_masked if COMPILE_ATTR in flat.op.attrs and not has_empty else _gather_routed
    rows = collect(read, shards, math.cast(owners, dtypes.int32), local)
    return array.reshape(
        rows, array.concat([array.shape(ids), array.shape(rows)[1:]], 0), name="Reshape_1"
    )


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


def _gather_masked(read: Read, shards: Sequence[Any], owners: Tensor, local: Tensor) -> Tensor:
    """Read a row from every shard for every id and keep the right one, so that shapes are fixed.

    For another's id a shard re-reads a row of its own ids, so that a sparse optimizer touches no
    further row. A shard that owns none of the ids reads its first, but its gradient names no row.
    That is a read from each shard for each id, so this serves only where the lookup must compile.
    """
    rows: Any = None
    for number, shard in enumerate(shards):
        mine = math.equal(owners, number)
        own = array.where_v2(mine, local, NO_ROW)
        spare = math.reduce_max(array.concat([own, [NO_ROW]], 0))
        found = read(shard, _readable(array.where_v2(mine, local, spare)))
        rows = found if rows is None else array.where(mine, found, rows)
    return rows


def _readable(rows: Tensor) -> Tensor:
    readable = array.where_v2(math.not_equal(rows, NO_ROW), rows, 0)
    readable.op.attrs[PADDED_ROWS_ATTR] = True
    return readable


def _gather_routed(read: Read, shards: Sequence[Any], owners: Tensor, local: Tensor) -> Tensor:
    """Ask each shard for its own rows alone, so that no others are stepped or cross a network."""
    wanted = array.dynamic_partition(local, owners, len(shards))
    places = array.dynamic_partition(math.range(array.size(local)), owners, len(shards))
    return array.dynamic_stitch(places, list(map(read, shards, wanted)))
