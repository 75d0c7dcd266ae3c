"""TFRecord files: how many records, and the features that they have."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet
from rich.console import Console
from rich.table import Table
from rich.text import Text

from headrace.base import errors, files
from headrace.base.hardware import size
from headrace.cli.inspect.showing import counted, printable
from headrace.formats import compression, protos, records

_DTYPES = {"bytes_list": "string", "float_list": "float32", "int64_list": "int64"}
_IMAGES = {b"\xff\xd8\xff": "JPEG", b"\x89PNG": "PNG", b"GIF8": "GIF"}
#: A program that makes a key for each record must not exhaust the memory.
_MOST_FEATURES = 10_000


@dataclass
class _Span:
    least: int | None = None
    most: int | None = None

    def add(self, number: int) -> None:
        self.least = number if self.least is None else min(self.least, number)
        self.most = number if self.most is None else max(self.most, number)

    def listed(self) -> list[int | None] | None:
        return None if self.least is None else [self.least, self.most]


@dataclass
class _Tally:
    """One feature, or feature list, over all records."""

    records: int = 0
    dtypes: set[str] = field(default_factory=set)
    values: _Span = field(default_factory=_Span)
    steps: _Span = field(default_factory=_Span)
    string_bytes: _Span = field(default_factory=_Span)
    image: str | None = None

    def add(self, feature: Any) -> None:
        kind = feature.WhichOneof("kind")
        values = getattr(feature, kind).value if kind else ()
        self.values.add(len(values))
        self.dtypes.update([_DTYPES[kind]] if kind else [])
        for value in values if kind == "bytes_list" else ():
            if self.string_bytes.least is None:
                self.image = next(
                    (n for mark, n in _IMAGES.items() if value.startswith(mark)), None
                )
            self.string_bytes.add(len(value))

    def described(self, name: str, is_list: bool, total: int) -> dict[str, Any]:
        count = self.values.least if self.values.least == self.values.most else None
        dtype = " or ".join(sorted(self.dtypes)) or None
        return {
            "name": name,
            "dtype": dtype,
            "shape": [*[None] * is_list, *([] if count == 1 else [count])],
            "records": self.records,
            "values": self.values.listed(),
            "steps": self.steps.listed(),
            "string_bytes": self.string_bytes.listed(),
            "image": self.image,
            "parse_with": self._spec(count, is_list, self.records < total),
        }

    def _spec(self, count: int | None, is_list: bool, may_lack: bool) -> str | None:
        if len(self.dtypes) != 1:
            return None
        dtype, shape = f"tf.{min(self.dtypes)}", [] if count == 1 else [count]
        if not count:
            return f"VarLenFeature({dtype})"
        if is_list:
            return f"FixedLenSequenceFeature({shape}, {dtype}{', allow_missing=True' * may_lack})"
        return f"FixedLenFeature({shape}, {dtype}{', default_value=...' * may_lack})"


class _Survey:
    def __init__(self) -> None:
        self.records = self.others = 0
        self.record_bytes = _Span()
        self.tallies: dict[tuple[bool, str], _Tally] = defaultdict(_Tally)

    def add(self, record: bytes) -> None:
        self.records += 1
        self.record_bytes.add(len(record))
        try:  # an Example reads as a SequenceExample that has only a context
            example = protos.SequenceExample.FromString(record)
        except DecodeError:
            example = None
        if example is None or len(UnknownFieldSet(example)):
            self.others += 1
            return
        for name, feature in example.context.feature.items():
            if feature.WhichOneof("kind"):
                self._tally(False, name).add(feature)
        for name, steps in example.feature_lists.feature_list.items():
            tally = self._tally(True, name)
            tally.steps.add(len(steps.feature))
            for feature in steps.feature:
                tally.add(feature)

    def _tally(self, is_list: bool, name: str) -> _Tally:
        tally = self.tallies[is_list, name]
        tally.records += 1
        if len(self.tallies) > _MOST_FEATURES:
            raise errors.ResourceExhaustedError.of(
                f"The records have more than {_MOST_FEATURES} different features, too many to list."
            )
        return tally


def _compression_of(path: str) -> str:
    start = next(compression.read_blocks(path), b"")
    return "" if records.starts_with_record(start) else compression.detect(start[:256])


def examine(paths: Sequence[str], batch_size: int | None) -> dict[str, Any]:
    """Reads every record. After damage to a file, the sound records before it are counted."""
    survey, each, faults = _Survey(), [], []
    for path in paths:
        kind, before = _compression_of(path), survey.records
        try:
            for record in records.read_records(path, kind):
                survey.add(record)
        except errors.DataLossError as error:
            faults.append(error.message)
        length, count = files.stat(path).length, survey.records - before
        each.append({"path": path, "bytes": length, "compression": kind or None, "records": count})
    total, examples = survey.records, survey.records - survey.others
    has_lists = any(is_list for is_list, _ in survey.tallies)
    report = {
        "kind": "records",
        "files": each,
        "records": total,
        "record_bytes": survey.record_bytes.listed(),
        "message": ("SequenceExample" if has_lists else "Example") if examples else None,
        "other_records": survey.others,
        "features": [
            tally.described(name, is_list, examples)
            for (is_list, name), tally in sorted(survey.tallies.items())
        ],
        "errors": faults,
    }
    if batch_size:
        steps, left = divmod(total, batch_size)
        report |= {"batch_size": batch_size, "steps_per_epoch": steps, "records_left_over": left}
    return report


def _between(span: Sequence[int], noun: str) -> str:
    return counted(span[1], noun) if span[0] == span[1] else f"{span[0]:,} to {span[1]:,} {noun}s"


def _notes(feature: dict[str, Any], examples: int) -> str:
    notes = [_between(feature["steps"], "step")] if feature["steps"] else []
    if feature["values"] and len(set(feature["values"])) > 1:
        notes.append(_between(feature["values"], "value"))
    if feature["string_bytes"]:
        notes.append(_between(feature["string_bytes"], "byte"))
    if feature["image"]:
        notes.append(feature["image"])
    if feature["records"] < examples:
        notes.append(f"missing from {counted(examples - feature['records'], 'record')}")
    return ", ".join(notes)


def print_report(report: dict[str, Any]) -> None:
    for item in report["files"]:
        form = f", {item['compression']}" if item["compression"] else ""
        count = counted(item["records"], "record")
        print(f"{printable(item['path'])}: {count}, {size(item['bytes'])}{form}")
    total, others = report["records"], report["other_records"]
    if len(report["files"]) > 1:
        print(f"In all: {counted(total, 'record')}")
    if others:
        sizes = _between(report["record_bytes"], "byte")
        print(f"Not an Example or SequenceExample: {counted(others, 'record')} ({sizes} each)")
    if report["features"]:
        table = Table(
            f"{report['message']} feature", "Type", "Shape", "Notes", "Parse with", box=None
        )
        for feature in report["features"]:
            shape = str(feature["shape"]).replace("None", "?")
            cells = [printable(feature["name"]), feature["dtype"] or "", shape]
            cells += [_notes(feature, total - others), feature["parse_with"] or ""]
            table.add_row(*map(Text, cells))
        print()
        Console(highlight=False, markup=False, width=10_000).print(table)
    if "batch_size" in report:
        steps, left = report["steps_per_epoch"], report["records_left_over"]
        text = f"An epoch is {counted(steps, 'step')} of {report['batch_size']:,}"
        print(f"\n{text}, and {counted(left, 'record')} more." if left else f"\n{text}.")
        if not steps and total:
            print(f"A first full batch needs {-(-report['batch_size'] // total):,} epochs.")
