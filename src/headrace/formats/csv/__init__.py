"""Rows of delimited text, parsed a batch at a time."""

from headrace.formats.csv.diagnosis import quoted
from headrace.formats.csv.layout import Column, Dialect
from headrace.formats.csv.rows import parse_rows, split_row
