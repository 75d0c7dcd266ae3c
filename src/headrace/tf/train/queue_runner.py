"""`tf.train.queue_runner`."""

from headrace.tf._lazy import public_module
from headrace.train.input import QueueRunner, add_queue_runner, start_queue_runners

__getattr__ = public_module(__name__)
