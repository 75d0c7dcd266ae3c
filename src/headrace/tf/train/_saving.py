"""The names of `tf.train` that save and restore."""
