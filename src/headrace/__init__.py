"""Headrace runs TensorFlow 1.x programs, unmodified, compiled by JAX and XLA."""
