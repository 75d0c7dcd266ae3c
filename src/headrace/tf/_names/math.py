"""The top-level names for math."""
