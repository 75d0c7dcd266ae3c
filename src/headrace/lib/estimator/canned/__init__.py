"""The canned models of `tf.estimator`."""
