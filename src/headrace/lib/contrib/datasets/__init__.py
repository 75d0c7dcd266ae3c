"""The data sets of TensorFlow's tutorials."""
