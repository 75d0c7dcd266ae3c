"""`tf.contrib.metrics`: the metrics under their first names, and a few that only it has."""
