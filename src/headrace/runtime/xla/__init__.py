"""The compiling executor. Importing it loads JAX, so that waits until something is hot."""
