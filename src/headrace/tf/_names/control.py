"""The top-level names for control."""
