"""The libraries of `tf.contrib`."""
