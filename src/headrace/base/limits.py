"""The limits that docs/limits.md states. Each is far above what real programs need."""

#: The bytes of one record or line. No protocol buffer can be longer.
RECORD_BYTES = 2**31 - 1
#: The bytes of one row of CSV. A quote that is never closed must not draw in the whole file.
CSV_ROW_BYTES = 64 << 20
#: How many conds and loops may enclose an op. The planner and the executors recurse on them.
NESTING = 64
#: How many tensors one input or output of an op may stand for.
TENSORS_IN_LIST = 1 << 17
#: The axes of a tensor whose shape is read from a vector.
RANK = 254
