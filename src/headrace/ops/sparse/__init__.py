"""Ops on `SparseTensor`s. Those whose results' shapes follow from their inputs' are compiled."""

from headrace.ops.array import sparse_placeholder, sparse_tensor_to_dense, sparse_to_dense
from headrace.ops.sparse.arithmetic import (
    overload_operators,
    sparse_add,
    sparse_dense_cwise_add,
    sparse_maximum,
    sparse_minimum,
)
from headrace.ops.sparse.distances import edit_distance
from headrace.ops.sparse.entries import (
    from_dense,
    sparse_eye,
    sparse_fill_empty_rows,
    sparse_mask,
    sparse_merge,
    sparse_retain,
    sparse_to_indicator,
)
from headrace.ops.sparse.joining import sparse_concat, sparse_slice, sparse_split
from headrace.ops.sparse.products import sparse_tensor_dense_matmul
from headrace.ops.sparse.reductions import (
    sparse_reduce_max,
    sparse_reduce_max_sparse,
    sparse_reduce_sum,
    sparse_reduce_sum_sparse,
    sparse_softmax,
)
from headrace.ops.sparse.reshaping import (
    sparse_expand_dims,
    sparse_reorder,
    sparse_reset_shape,
    sparse_reshape,
    sparse_transpose,
)
from headrace.ops.sparse.serializing import (
    deserialize_many_sparse,
    deserialize_sparse,
    serialize_many_sparse,
    serialize_sparse,
)
from headrace.ops.sparse.sets import (
    set_difference,
    set_intersection,
    set_size,
    set_union,
)

overload_operators()
