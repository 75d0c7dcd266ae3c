"""Decoders that run in a loop, with attention and beam search."""
