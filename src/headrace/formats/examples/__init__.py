"""Batches of serialised `Example` and `SequenceExample` messages, parsed into arrays."""

from headrace.formats.examples.layout import Feature, Layout
from headrace.formats.examples.parsing import Parsed, parse_examples
