"""`tf.contrib.training`."""

from headrace.contrib.training.buckets import bucket, bucket_by_sequence_length

__all__ = ["bucket", "bucket_by_sequence_length"]
