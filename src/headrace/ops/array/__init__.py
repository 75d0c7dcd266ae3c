"""Arrays and slicing."""

from headrace.ops.array import conversions
from headrace.ops.array.blocks import (
    batch_to_space,
    batch_to_space_nd,
    depth_to_space,
    required_space_to_batch_paddings,
    space_to_batch,
    space_to_batch_nd,
    space_to_depth,
)
from headrace.ops.array.filling import (
    fill,
    one_hot,
    ones,
    ones_like,
    sequence_mask,
    zeros,
    zeros_like,
)
from headrace.ops.array.gathering import (
    ResourceGather,
    ResourceGatherNd,
    batch_gather,
    gather,
    gather_nd,
    unravel_index,
)
from headrace.ops.array.indexing import newaxis
from headrace.ops.array.joining import concat, parallel_stack, split, stack, unstack
from headrace.ops.array.padding import pad
from headrace.ops.array.partitions import dynamic_partition, dynamic_stitch
from headrace.ops.array.patches import extract_image_patches, extract_volume_patches
from headrace.ops.array.reshaping import (
    as_rows,
    bitcast,
    expand_dims,
    invert_permutation,
    reshape,
    squeeze,
    transpose,
)
from headrace.ops.array.reversing import reverse, reverse_sequence, roll
from headrace.ops.array.scattering import (
    scatter_nd,
    tensor_scatter_add,
    tensor_scatter_sub,
    tensor_scatter_update,
)
from headrace.ops.array.selecting import boolean_mask, where, where_v2
from headrace.ops.array.sets import setdiff1d, unique, unique_with_counts
from headrace.ops.array.shapes import (
    Rank,
    Shape,
    broadcast_dynamic_shape,
    broadcast_static_shape,
    ensure_shape,
    rank,
    shape,
    shape_n,
    size,
    size_along,
)
from headrace.ops.array.slicing import slice
from headrace.ops.array.sorting import argsort, searchsorted, sort
from headrace.ops.array.sparse import sparse_placeholder, sparse_tensor_to_dense, sparse_to_dense
from headrace.ops.array.strided import strided_slice
from headrace.ops.array.tiling import broadcast_to, meshgrid, repeat, tile
from headrace.ops.array.updates import (
    batch_scatter_update,
    scatter_add,
    scatter_div,
    scatter_max,
    scatter_min,
    scatter_mul,
    scatter_nd_add,
    scatter_nd_sub,
    scatter_nd_update,
    scatter_sub,
    scatter_update,
)
