"""Batches of serialised `Example` and `SequenceExample` messages, parsed into arrays."""

from headrace.formats.examples.parsing import (
    Dense,
    Sparse,
    SparseValue,
    parse_examples,
    parse_sequence_examples,
)
