"""The top-level names for variables."""
