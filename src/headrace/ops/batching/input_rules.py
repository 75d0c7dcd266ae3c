"""Batching rules for parsing, strings and lookups."""
