"""Bytes on disk and on the wire. Knows no graph."""
