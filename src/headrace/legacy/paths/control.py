"""Control flow, functions, gradients, compiled regions and devices."""

_OPS = "tensorflow.python.ops"
_CONTROL = "headrace.ops.control"
_GRADIENTS = "headrace.ops.gradients"
_MAPPING = f"{_CONTROL}:map_fn scan foldl foldr"
_TPU = "headrace.lib.replicas"
_JIT = "headrace.ops.compiling:experimental_jit_scope=jit_scope"
_TPU_MODULES = {
    "tpu": f"{_TPU}:batch_parallel core initialize_system replicate rewrite shard shutdown_system",
    "tpu_optimizer": f"{_TPU}:CrossShardOptimizer",
    "training_loop": f"{_TPU}:repeat while_loop",
}

PATHS: dict[str, str | list[str]] = {
    "tensorflow.python.client.device_lib": "headrace.runtime.session.discovery:list_local_devices",
    "tensorflow.python.client.session": "headrace.runtime.session.fetches:register_*",
    "tensorflow.python.compiler.xla.jit": _JIT,
    "tensorflow.python.compiler.xla.xla": "headrace.lib.replicas.xla:compile",
    "tensorflow.python.framework.function": (
        "headrace.ops.functions:Defun get_extra_* _DefinedFunction=DefinedFunction"
        " _OverloadedFunction=OverloadedFunction"
    ),
    "tensorflow.python.framework.smart_cond": f"{_CONTROL}:smart_*",
    f"{_OPS}.control_flow_grad": [],
    f"{_OPS}.control_flow_ops": [
        f"{_CONTROL}:case cond switch_case while_loop",
        "headrace.ops.basics:group no_op with_dependencies tuple=tuple_",
    ],
    f"{_OPS}.custom_gradient": f"{_GRADIENTS}:custom_gradient grad_pass_through",
    f"{_OPS}.functional_ops": [
        "headrace.ops.functions:For Gradient If While partitioned_call remote_call",
        _MAPPING,
    ],
    f"{_OPS}.gen_control_flow_ops": "headrace.ops.basics:no_op",
    f"{_OPS}.gen_data_flow_ops": [],
    f"{_OPS}.gen_functional_ops": [],
    f"{_OPS}.gradients": f"={_GRADIENTS}",  # `minimize` looks here, so a patch reaches it
    f"{_OPS}.gradients_impl": f"{_GRADIENTS}.api",
    f"{_OPS}.map_fn": f"{_CONTROL}:map_fn",
    f"{_OPS}.state_ops": "headrace.ops.state:assign assign_add assign_sub count_up_to",
    f"{_OPS}.tensor_array_grad": [],
    f"{_OPS}.tensor_array_ops": f"{_CONTROL}:TensorArray*",
    f"{_OPS}.unconnected_gradients": f"{_GRADIENTS}:UnconnectedGradients",
    "tensorflow.python.tpu.ops.tpu_ops": f"{_TPU}:cross_replica_sum",
    "tensorflow.contrib.tpu.python.ops.tpu_ops": f"{_TPU}:cross_replica_sum",
    **{
        f"tensorflow.{package}.{module}": source
        for package in ("python.tpu", "contrib.tpu.python.tpu")
        for module, source in _TPU_MODULES.items()
    },
}
