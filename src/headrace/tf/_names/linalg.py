"""The top-level names for linalg."""
