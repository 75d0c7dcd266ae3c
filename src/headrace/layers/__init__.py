"""Layers, losses and metrics."""
