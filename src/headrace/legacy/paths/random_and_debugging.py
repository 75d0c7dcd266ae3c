"""The internal modules that hold random ops, assertions, printing and `py_func`."""

_OPS = "tensorflow.python.ops"
_RANDOM = "headrace.ops.random"
_DEBUGGING = "headrace.ops.debugging"

_SAMPLERS = f"{_RANDOM}:*_candidate_sampler compute_accidental_hits"
_DRAWS = f"{_RANDOM}:categorical multinomial random_* truncated_normal"
_STATELESS = (
    f"{_RANDOM}:stateless_categorical stateless_multinomial stateless_truncated_normal"
    " stateless_random_normal=stateless_normal stateless_random_uniform=stateless_uniform"
)

PATHS = {
    "tensorflow.python.framework.random_seed": f"{_RANDOM}:get_seed set_random_seed",
    f"{_OPS}.candidate_sampling_ops": _SAMPLERS,
    f"{_OPS}.check_ops": [f"{_DEBUGGING}:assert_* is_*", "headrace.tf:ensure_shape"],
    f"{_OPS}.control_flow_ops": f"{_DEBUGGING}:Assert",
    f"{_OPS}.gen_random_ops": f"{_RANDOM}:random_shuffle",
    f"{_OPS}.logging_ops": f"{_DEBUGGING}:Print print_v2=print_ timestamp",
    f"{_OPS}.nn_impl": (
        "headrace.ops.nn.sampled_losses:nce_loss sampled_softmax_loss"
        " _compute_sampled_logits=sampled_logits"
    ),
    f"{_OPS}.numerics": f"{_DEBUGGING}:add_check_numerics_ops verify_tensor_all_finite",
    f"{_OPS}.random_ops": _DRAWS,
    f"{_OPS}.script_ops": "headrace.ops.python_call:numpy_function py_func py_func_common=py_func",
    f"{_OPS}.stateless_random_ops": _STATELESS,
}
