"""Turns the columns of a batch into dense and sparse arrays, and says what does not fit."""

from __future__ import annotations

import difflib
import math
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from headrace.base import errors
from headrace.base.dtypes import DType
from headrace.formats import protos
from headrace.formats.examples import columns, wire
from headrace.formats.examples.columns import ABSENT, BYTES, FIELD_OF_KIND, KIND_OF_DTYPE, Column

# NumPy's fixed cost repays itself from this many records, unless copying them is the greater cost.
_FEWEST_FOR_NUMPY = 24
_LARGEST_FOR_NUMPY = 1 << 15
_TYPE_NAMES = ("none", "string", "float", "int64")
_DTYPE_NAMES = ("", "tf.string", "tf.float32", "tf.int64")
_MOST_KEYS_SHOWN = 20


class Dense(NamedTuple):
    """A feature of known shape. It is required if `default` is None or empty.

    A first size of None takes any number of blocks, and `default` is then the padding.
    """

    key: str
    dtype: DType
    shape: tuple[Any, ...]
    default: np.ndarray | None = None


class Sparse(NamedTuple):
    key: str
    dtype: DType


class SparseValue(NamedTuple):
    indices: np.ndarray
    values: np.ndarray
    dense_shape: np.ndarray


class Parsed(NamedTuple):
    """An item for each spec. The first axis of each is the batch."""

    dense: list[np.ndarray]
    sparse: list[SparseValue]


def parse_examples(
    records: Sequence[bytes],
    dense: Sequence[Dense],
    sparse: Sequence[Sparse] = (),
    names: Sequence[bytes] = (),
) -> Parsed:
    """`names`, if given, are those of the records, for messages."""
    specs: list[Dense | Sparse] = [*dense, *sparse]
    wanted = [(spec.key, KIND_OF_DTYPE[spec.dtype]) for spec in specs]
    found = None
    if len(records) >= _FEWEST_FOR_NUMPY and len(records[0]) <= _LARGEST_FOR_NUMPY:
        found = wire.find_columns(records, wanted)
    if found is None:
        examples = columns.messages(protos.Example, records, "Record {}".format)
        maps = [example.features.feature for example in examples]
        found = [columns.column_of([m.get(key) for m in maps], kind) for key, kind in wanted]
    return _assemble(found, dense, sparse, _Blame(records, names))


def parse_sequence_examples(
    records: Sequence[bytes],
    context: tuple[Sequence[Dense], Sequence[Sparse]],
    lists: tuple[Sequence[Dense], Sequence[Sparse]],
    optional: Collection[str] = (),
    names: Sequence[bytes] = (),
) -> tuple[Parsed, Parsed, list[np.ndarray]]:
    """The context, the feature lists padded to the longest, and the lengths of the dense lists.

    A dense list is required unless its key is in `optional`.
    """
    examples = columns.messages(protos.SequenceExample, records, "Record {}".format)
    maps = [example.context.feature for example in examples]
    specs: list[Dense | Sparse] = [*context[0], *context[1]]
    found = [
        columns.column_of([m.get(spec.key) for m in maps], KIND_OF_DTYPE[spec.dtype])
        for spec in specs
    ]
    blame = _Blame(records, names)
    parsed_context = _assemble(found, *context, blame)
    maps = [example.feature_lists.feature_list for example in examples]
    parsed, all_lengths = Parsed([], []), []
    specs = [*lists[0], *lists[1]]
    for spec in specs:
        is_required = isinstance(spec, Dense) and spec.key not in optional
        for index, held in enumerate(maps if is_required else ()):
            if spec.key not in held:
                raise _invalid(
                    f"Name: {blame.name(index)}, Feature list '{spec.key}' is required but could "
                    "not be found.  Did you mean to include it in feature_list_dense_missing_"
                    "assumed_empty or feature_list_dense_defaults? allow_missing=True does that. "
                    f"{_present(spec.key, held, 'feature lists')}"
                )
        steps = [m[spec.key].feature if spec.key in m else () for m in maps]
        lengths = np.array([len(features) for features in steps], np.int64)
        column = columns.column_of([f for fs in steps for f in fs], KIND_OF_DTYPE[spec.dtype])
        _check_steps(column, spec, _positions(lengths), blame)
        if isinstance(spec, Dense):
            blocks = column.values.reshape(len(column.counts), *spec.shape)
            parsed.dense.append(_padded(blocks, lengths, None))
            all_lengths.append(lengths)
        else:
            parsed.sparse.append(_sparse_steps(column, lengths))
    return parsed_context, parsed, all_lengths


class _Blame(NamedTuple):
    records: Sequence[bytes]
    names: Sequence[bytes]

    def name(self, index: int) -> str:
        return self.names[index].decode(errors="replace") if len(self.names) else "<unknown>"

    def at(self, key: str, index: int) -> str:
        return f"Name: {self.name(index)}, Key: {key}, Index: {index}. "


def _invalid(message: str) -> errors.OpError:
    return errors.InvalidArgumentError.of(message)


def _assemble(
    found: list[Column], dense: Sequence[Dense], sparse: Sequence[Sparse], blame: _Blame
) -> Parsed:
    parsed = Parsed([], [])
    specs: list[Dense | Sparse] = [*dense, *sparse]
    for column, spec in zip(found, specs, strict=True):
        kind = KIND_OF_DTYPE[spec.dtype]
        is_everywhere = bool((column.kinds == kind).all())
        if not is_everywhere:
            _check_kinds(column, kind, True, lambda index, key=spec.key: blame.at(key, index))
        if isinstance(spec, Sparse):
            shape = np.array([len(column.counts), column.counts.max(initial=0)])
            parsed.sparse.append(SparseValue(_positions(column.counts), column.values, shape))
        elif spec.shape[:1] == (None,):
            parsed.dense.append(_blocks(column, spec, blame))
        else:
            parsed.dense.append(_fixed(column, spec, is_everywhere, blame))
    return parsed


def _check_kinds(column: Column, kind: int, may_lack: bool, where: Callable[..., str]) -> None:
    wrong = (column.kinds != kind) & ((column.kinds != ABSENT) | (not may_lack))
    if wrong.any():
        index = int(wrong.argmax())
        held = column.kinds[index]
        fix = f"Parse it as {_DTYPE_NAMES[held]}." if held else "Give every step a value."
        raise _invalid(
            f"{where(index)} Data types don't match. Expected type: {_TYPE_NAMES[kind]}  Feature "
            f"is: {FIELD_OF_KIND.get(held, 'empty')}. {fix}"
        )


def _wrong_count(where: str, spec: Dense, count: int, label: str) -> errors.OpError:
    return _invalid(
        f"{where} Number of {_word(spec)} values != expected.  {label} size: {count} but output "
        f"shape: {_shown(spec.shape)}. Can't parse serialized Example. Give the feature the shape "
        "that was written (`headrace inspect FILE` shows it), or use VarLenFeature if it varies."
    )


def _word(spec: Dense) -> str:
    kind = KIND_OF_DTYPE[spec.dtype]
    return "bytes" if kind == BYTES else _TYPE_NAMES[kind]


def _shown(shape: Iterable[int | None]) -> str:
    return f"[{','.join('?' if size is None else str(size) for size in shape)}]"


def _present(key: str, keys: Iterable[str], what: str) -> str:
    keys = sorted(keys)
    if not keys:
        return f"The record has no {what}."
    shown = ", ".join(map(repr, keys[:_MOST_KEYS_SHOWN])) + ", ..." * (len(keys) > _MOST_KEYS_SHOWN)
    nearest = difflib.get_close_matches(key, set(keys) - {key}, 1)
    return f"Its {what} are {shown}{f'; the nearest is {nearest[0]!r}' if nearest else ''}."


def _fixed(column: Column, spec: Dense, is_everywhere: bool, blame: _Blame) -> np.ndarray:
    size, count = math.prod(spec.shape), len(column.counts)
    if is_everywhere and (column.counts == size).all():
        return column.values.reshape(count, *spec.shape)
    present = column.kinds != ABSENT
    if (wrong := present & (column.counts != size)).any():
        index = int(wrong.argmax())
        raise _wrong_count(blame.at(spec.key, index), spec, column.counts[index], "Values")
    if spec.default is None or not spec.default.size:
        index = int(present.argmin())
        keys = protos.Example.FromString(blame.records[index]).features.feature
        raise _invalid(
            f"Name: {blame.name(index)}, Feature: {spec.key} (data type: "
            f"{_TYPE_NAMES[KIND_OF_DTYPE[spec.dtype]]}) is required but could not be found. Record "
            f"{index} lacks it. {_present(spec.key, keys, 'features')} Correct the key, or give "
            "the feature a default_value."
        )
    result = np.empty((count, *spec.shape), column.values.dtype)
    result[present] = column.values.reshape(-1, *spec.shape)
    result[~present] = spec.default.reshape(spec.shape)
    return result


def _blocks(column: Column, spec: Dense, blame: _Blame) -> np.ndarray:
    lengths, spare = np.divmod(column.counts, math.prod(spec.shape[1:]) or 1)
    if spare.any():
        index = int((spare > 0).argmax())
        raise _invalid(
            f"{blame.at(spec.key, index)} Number of {_word(spec)} values is not a multiple of "
            f"stride length. Saw {column.counts[index]} values but output shape is: "
            f"{_shown(spec.shape)}."
        )
    return _padded(column.values.reshape(lengths.sum(), *spec.shape[1:]), lengths, spec.default)


def _padded(blocks: np.ndarray, lengths: np.ndarray, padding: np.ndarray | None) -> np.ndarray:
    longest = int(lengths.max(initial=0))
    result = np.empty((len(lengths), longest, *blocks.shape[1:]), blocks.dtype)
    nothing = b"" if blocks.dtype == object else 0
    result.fill(padding.item() if padding is not None and padding.size else nothing)
    result[np.arange(longest) < lengths[:, None]] = blocks
    return result


def _positions(counts: np.ndarray) -> np.ndarray:
    """(row, place in the row) for every item, given how many each row has."""
    rows = np.repeat(np.arange(len(counts)), counts)
    return np.stack([rows, np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows]], 1)


def _check_steps(column: Column, spec: Dense | Sparse, steps: np.ndarray, blame: _Blame) -> None:
    def where(index: int, label: str = "Feature list") -> str:
        record, step = steps[index]
        return f"Name: {blame.name(record)}, {label}: {spec.key}, Index: {step}. "

    _check_kinds(column, KIND_OF_DTYPE[spec.dtype], isinstance(spec, Sparse), where)
    if isinstance(spec, Dense) and (wrong := column.counts != math.prod(spec.shape)).any():
        index = int(wrong.argmax())
        raise _wrong_count(where(index, "Key"), spec, column.counts[index], "values")


def _sparse_steps(column: Column, lengths: np.ndarray) -> SparseValue:
    step, place = _positions(column.counts).T
    indices = np.column_stack([_positions(lengths)[step], place])
    shape = np.array([len(lengths), lengths.max(initial=0), column.counts.max(initial=0)])
    return SparseValue(indices, column.values, shape)
