"""The internal modules that hold ops on arrays, and linear algebra."""

_OPS = "tensorflow.python.ops"
_ARRAY = "headrace.ops.array"
_LINALG = "headrace.ops.linalg"

_ARRAY_OPS = [
    f"{_ARRAY}:reverse_v2=reverse gather_v2=gather list_diff=setdiff1d",
    _ARRAY,
    f"{_ARRAY}.indexing:_SLICE_TYPE_ERROR=INVALID_INDEX",
    f"{_ARRAY}.raw",
    f"{_LINALG}:diag diag_part matrix_band_part matrix_diag* matrix_set_diag matrix_transpose",
    "headrace.tf:check_numerics constant guarantee_const identity identity_n placeholder"
    " placeholder_with_default stop_gradient",
]
_STITCHING = [f"{_ARRAY}:dynamic_*", f"{_ARRAY}.raw:parallel_dynamic_stitch"]
_SCATTERS = (
    f"{_ARRAY}:batch_scatter_update scatter_add scatter_div scatter_max scatter_min scatter_mul"
    " scatter_nd_* scatter_sub scatter_update"
)
_LINALG_OPS = [f"{_LINALG}:log_matrix_determinant=slogdet matrix_logarithm=logm", _LINALG]

PATHS = {
    f"{_OPS}.array_ops": _ARRAY_OPS,
    f"{_OPS}.data_flow_ops": _STITCHING,
    f"{_OPS}.gen_array_ops": _ARRAY_OPS,
    f"{_OPS}.gen_data_flow_ops": _STITCHING,
    f"{_OPS}.gen_linalg_ops": _LINALG_OPS,
    f"{_OPS}.gen_manip_ops": f"{_ARRAY}:roll",
    f"{_OPS}.gen_state_ops": _SCATTERS,
    f"{_OPS}.linalg.linalg": "headrace.tf.linalg",
    f"{_OPS}.linalg.linalg_impl": ["headrace.tf.linalg", f"{_LINALG}:matrix_exponential=expm"],
    f"{_OPS}.linalg_ops": _LINALG_OPS,
    f"{_OPS}.linalg_ops_impl": f"{_LINALG}:eye",
    f"{_OPS}.manip_ops": f"{_ARRAY}:roll",
    f"{_OPS}.sort_ops": f"{_ARRAY}:argsort sort",
    f"{_OPS}.special_math_ops": f"{_LINALG}:einsum",
    f"{_OPS}.state_ops": _SCATTERS,
}
