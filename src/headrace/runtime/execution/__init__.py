"""Runs a plan: stage by stage, on NumPy while it is cold and compiled once it is hot."""
