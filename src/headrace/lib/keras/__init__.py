"""Keras as a library that builds graphs: layers, models that are called on tensors, losses."""
