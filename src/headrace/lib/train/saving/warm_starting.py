"""`warm_start`: initialising part of a model from another's checkpoint."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from headrace.base import decoding, files
from headrace.formats import checkpoint
from headrace.graph import GraphKeys, get_default_graph, init_scope
from headrace.lib.train.saving import initializing
from headrace.lib.train.saving.reading import checkpoint_prefix
from headrace.lib.variables import PartitionedVariable, Variable
from headrace.ops import array
from headrace.ops.checkpoints import RestoreV2


class VocabInfo(NamedTuple):
    """How the rows (`axis=0`) or columns of a variable follow a vocabulary file that has changed.

    Those of new words, and of the `num_oov_buckets` after them, come from `backup_initializer`,
    or are zeros. `old_vocab_size` limits how much of the old file counts.
    """

    new_vocab: str
    new_vocab_size: int
    num_oov_buckets: int
    old_vocab: str
    old_vocab_size: int = -1
    backup_initializer: Any = None
    axis: int = 0


def warm_start(
    ckpt_to_initialize_from: files.AnyPath,
    vars_to_warm_start: Any = ".*",
    var_name_to_vocab_info: Mapping[str, VocabInfo] | None = None,
    var_name_to_prev_var_name: Mapping[str, str] | None = None,
) -> None:
    """Make the initializers of some variables read a checkpoint.

    `vars_to_warm_start` is a regex for trainable variables, a list of regexes for global ones, a
    list of variables, or None for only those in `var_name_to_vocab_info`.
    """
    vocabularies, old_names = var_name_to_vocab_info or {}, var_name_to_prev_var_name or {}
    groups = _grouped(vars_to_warm_start)
    if vars_to_warm_start is None:
        groups = {name: parts for name, parts in groups.items() if name in vocabularies}
    for argument, given in (("prev_var_name", old_names), ("vocab_info", vocabularies)):
        if unused := sorted(set(given) - set(groups)):
            raise ValueError(
                f"You provided the following variables in var_name_to_{argument} that were not "
                f"used: {unused}. Those that are warm-started are: {sorted(groups)}."
            )
    prefix = checkpoint_prefix(ckpt_to_initialize_from)
    pairs = [
        (old_names.get(name, name), part)
        for name, parts in groups.items()
        if name not in vocabularies
        for part in parts
    ]
    initializing.initialize(prefix, pairs)
    for name, info in vocabularies.items():
        _remap(prefix, old_names.get(name, name), groups[name], info)


def _grouped(selection: Any) -> dict[str, list[Variable]]:
    """The chosen variables, with the parts of a partitioned one under one name."""
    graph = get_default_graph()
    if selection is None or isinstance(selection, str):
        chosen = graph.get_collection(GraphKeys.TRAINABLE_VARIABLES, selection)
    elif isinstance(selection, list) and all(isinstance(item, str) for item in selection):
        chosen = [v for s in selection for v in graph.get_collection(GraphKeys.GLOBAL_VARIABLES, s)]
    elif isinstance(selection, list) and all(
        isinstance(item, Variable | PartitionedVariable) for item in selection
    ):
        chosen = [v for i in selection for v in (i if isinstance(i, PartitionedVariable) else [i])]
    else:
        raise ValueError(
            "`vars_to_warm_start` must be a regex, None, or a list of only regexes or only "
            f"variables, not {selection!r}."
        )
    groups: dict[str, list[Variable]] = {}
    for variable in dict.fromkeys(chosen):
        info = variable._save_slice_info
        groups.setdefault(info.full_name if info else variable.op.name, []).append(variable)
    return groups


def _words(path: str, count: int) -> list[bytes]:
    words = decoding.read_utf8(path).splitlines()
    if len(words) < count:
        raise ValueError(f"{path} has {len(words)} lines, but its size is given as {count}.")
    return words if count < 0 else words[:count]


def _remap(prefix: str, name: str, parts: Sequence[Variable], info: VocabInfo) -> None:
    if info.axis not in (0, 1):
        raise ValueError(
            f"The only supported values for the axis argument are 0 and 1: {info.axis}"
        )
    saved, slice_info = checkpoint.open_reader(prefix).shape(name), parts[0]._save_slice_info
    old = {word: row for row, word in enumerate(_words(info.old_vocab, info.old_vocab_size))}
    rows = [old.get(word, -1) for word in _words(info.new_vocab, info.new_vocab_size)]
    sources = np.array(rows + [-1] * info.num_oov_buckets, np.int64)
    shape = list(slice_info.full_shape) if slice_info else parts[0].shape.as_list()
    fits = len(saved) == len(shape) == 2 and saved[1 - info.axis] == shape[1 - info.axis]
    if not fits or len(sources) != shape[info.axis] or sources.max() >= saved[info.axis]:
        raise ValueError(
            f"Cannot warm-start a variable of shape {shape}, for {len(sources)} words and buckets, "
            f"from {name}, which has shape {list(saved)} for {len(old)} words."
        )
    for part in parts:
        offsets = part._save_slice_info.var_offset if part._save_slice_info else [0, 0]
        sizes: Any = part.shape.as_list()
        dtype = part.dtype.base_dtype
        own = sources[offsets[info.axis] :][: sizes[info.axis]]
        other = np.arange(sizes[1 - info.axis]) + offsets[1 - info.axis]
        with part.graph.as_default(), init_scope():
            (whole,) = RestoreV2(os.fsencode(prefix), [name], [""], dtypes=[dtype])
            kept = array.gather(whole, np.maximum(own, 0), axis=info.axis)
            kept = array.gather(kept, other, axis=1 - info.axis)
            backup = info.backup_initializer
            fresh = backup(sizes, dtype=dtype) if backup else array.zeros(sizes, dtype)
            is_known = np.expand_dims(own >= 0, 1 - info.axis)
            initializing.replace_initializer(part, array.where_v2(is_known, kept, fresh))
