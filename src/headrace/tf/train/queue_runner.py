"""`tf.train.queue_runner`."""

from headrace.lib.train.input import QueueRunner, add_queue_runner, start_queue_runners
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
