"""`tf.contrib.learn`: the earlier Estimators, as a face on the same engine."""
