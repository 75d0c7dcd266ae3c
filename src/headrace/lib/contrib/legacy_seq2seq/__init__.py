"""Sequence-to-sequence models that are unrolled over lists of tensors, one for each step."""
