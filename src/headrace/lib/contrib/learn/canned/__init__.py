"""The canned models of `tf.contrib.learn`, and their heads."""
