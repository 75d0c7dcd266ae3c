"""Saving and restoring variables, and the tools that work on checkpoints."""
