"""The top-level names for random."""
