"""The top-level names for array."""
