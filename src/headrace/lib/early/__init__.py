"""The names, keywords and argument orders of TensorFlow 0.x, as thin wrappers."""
