"""Runs a plan: stage by stage, on NumPy while it is cold, and then as generated code or by XLA."""
