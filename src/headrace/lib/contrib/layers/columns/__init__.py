"""The feature columns of `tf.contrib.layers`, on the parts of `tf.feature_column`'s."""
