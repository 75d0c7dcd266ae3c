"""One XLA program for many shapes.

A step is traced with symbols for the sizes that vary. Each array then gets room for the largest
sizes of a bucket, and each of JAX's primitives is rewritten so that no result sees the padding.
"""
