"""The public names of TensorFlow 1.15."""
