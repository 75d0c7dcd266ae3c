"""The internal modules that hold control flow, assignments and gradients."""

_OPS = "tensorflow.python.ops"
_CONTROL = "headrace.ops.control"
_GRADIENTS = "headrace.ops.gradients:AggregationMethod UnconnectedGradients gradients hessians"

PATHS = {
    f"{_OPS}.control_flow_ops": [
        f"{_CONTROL}:case cond switch_case while_loop",
        "headrace.ops.basics:group no_op tuple=tuple_ with_dependencies",
    ],
    f"{_OPS}.custom_gradient": "headrace.ops.gradients:custom_gradient grad_pass_through",
    f"{_OPS}.functional_ops": f"{_CONTROL}:foldl foldr scan",
    f"{_OPS}.gradients": [_GRADIENTS, "headrace.ops.gradients:custom_gradient"],
    f"{_OPS}.gradients_impl": _GRADIENTS,
    f"{_OPS}.map_fn": f"{_CONTROL}:map_fn",
    f"{_OPS}.state_ops": "headrace.ops.state:assign assign_add assign_sub count_up_to",
    f"{_OPS}.tensor_array_ops": f"{_CONTROL}:TensorArray",
}
