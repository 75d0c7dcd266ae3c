"""The top-level names of `tf`, a file a family."""
