"""Running a per-record function on many records at once, with the same results."""

from headrace.ops.batching.columns import Column
from headrace.ops.batching.function import BatchedFunction
