"""The top-level names for debugging."""
