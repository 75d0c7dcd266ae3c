"""Saying why a record does not fit."""

from __future__ import annotations

import difflib
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from headrace.base import errors
from headrace.formats import protos
from headrace.formats.examples import wire
from headrace.formats.examples.layout import BLOCKS, BYTES, KIND_OF_DTYPE, Feature

_TYPE_NAMES = ("none", "string", "float", "int64")
_FIELD_NAMES = ("empty", "bytes_list", "float_list", "int64_list")
_DTYPE_NAMES = ("", "tf.string", "tf.float32", "tf.int64")
_SIGNATURES = {b"\xff\xd8\xff": "a JPEG image", b"\x89PNG": "a PNG image", b"\x1f\x8b": "gzip data"}
_MOST_KEYS_SHOWN = 20
_invalid = errors.InvalidArgumentError.of


class Batch(NamedTuple):
    records: np.ndarray
    #: Those of the records, if they have any.
    names: np.ndarray | None
    of_sequences: bool

    def message(self, index: int) -> Any:
        """As protobuf reads it."""
        from google.protobuf.message import DecodeError

        try:
            return self._type.FromString(self.records[index])
        except DecodeError:
            raise self.unreadable(index) from None

    def unreadable(self, index: int) -> errors.OpError:
        record = self.records[index]
        starts = (what for start, what in _SIGNATURES.items() if record.startswith(start))
        guess = next(starts, "text" if record.isascii() and b"\n" not in record[:1] else None)
        return _invalid(
            f"Could not parse example input, value: {record[:60]!r}. Record {index} is not a "
            f"serialised {self._type.__name__}{f'; it looks like {guess}' if guess else ''}. Read "
            "a record file with TFRecordDataset or TFRecordReader, and parse the value, not the "
            "key."
        )

    def lacks(self, index: int, feature: Feature) -> errors.OpError:
        key, message, name = _text(feature.key), self.message(index), self._name(index)
        if feature.is_list:
            return _invalid(
                f"Name: {name}, Feature list '{key}' is required but could not be found.  Did you "
                "mean to include it in feature_list_dense_missing_assumed_empty or feature_list_"
                "dense_defaults? allow_missing=True does that. "
                f"{_present(key, message.feature_lists.feature_list, 'feature lists')}"
            )
        keys = (message.context if self.of_sequences else message.features).feature
        return _invalid(
            f"Name: {name}, Feature: {key} (data type: {_TYPE_NAMES[KIND_OF_DTYPE[feature.dtype]]})"
            f" is required but could not be found. Record {index} lacks it. "
            f"{_present(key, keys, 'features')} Correct the key, or give the feature a "
            "default_value."
        )

    def misfit(self, fault: int, index: int, feature: Feature, step: int, held: int) -> Exception:
        if fault == wire.NO_LIST:
            return self.lacks(index, feature)
        kind = KIND_OF_DTYPE[feature.dtype]
        label = "Feature list" if feature.is_list and fault == wire.WRONG_KIND else "Key"
        where = (
            f"Name: {self._name(index)}, {label}: {_text(feature.key)}, "
            f"Index: {step if feature.is_list else index}. "
        )
        if fault == wire.WRONG_KIND:
            fix = f"Parse it as {_DTYPE_NAMES[held]}." if held else "Give every step a value."
            return _invalid(
                f"{where} Data types don't match. Expected type: {_TYPE_NAMES[kind]}  Feature is: "
                f"{_FIELD_NAMES[held]}. {fix}"
            )
        word = "bytes" if kind == BYTES else _TYPE_NAMES[kind]
        shape = f"[{','.join('?' if size is None else str(size) for size in feature.shape or ())}]"
        if feature.form == BLOCKS:
            return _invalid(
                f"{where} Number of {word} values is not a multiple of stride length. Saw {held} "
                f"values but output shape is: {shape}."
            )
        return _invalid(
            f"{where} Number of {word} values != expected.  {'v' if feature.is_list else 'V'}alues "
            f"size: {held} but output shape: {shape}. Can't parse serialized Example. Give the "
            "feature the shape that was written (`headrace inspect FILE` shows it), or use "
            "VarLenFeature if it varies."
        )

    @property
    def _type(self) -> Any:
        return protos.SequenceExample if self.of_sequences else protos.Example

    def _name(self, index: int) -> str:
        return "<unknown>" if self.names is None else _text(self.names.flat[index])


def _text(name: bytes) -> str:
    return name.decode(errors="replace")


def _present(key: str, keys: Iterable[str], what: str) -> str:
    keys = sorted(keys)
    if not keys:
        return f"The record has no {what}."
    shown = ", ".join(map(repr, keys[:_MOST_KEYS_SHOWN])) + ", ..." * (len(keys) > _MOST_KEYS_SHOWN)
    nearest = difflib.get_close_matches(key, set(keys) - {key}, 1)
    return f"Its {what} are {shown}{f'; the nearest is {nearest[0]!r}' if nearest else ''}."
