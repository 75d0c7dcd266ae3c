"""Graphs, sessions and tests."""

_FRAMEWORK = "tensorflow.python.framework"
_DECORATORS = "headrace.lib.testing.decorators"
_TEST = [
    "headrace.tf.test",
    "headrace.lib.testing.platform:GetTempDir=get_temp_dir",
]

# Programs import these beside the modules that they use. None of their names is implemented.
_NAMELESS = [
    "eager.backprop", "eager.wrap_function",
    "framework.config", "framework.importer", "framework.test_ops",
]  # fmt: skip

PATHS: dict[str, str | list[str]] = {
    **{f"tensorflow.python.{module}": [] for module in _NAMELESS},
    "tensorflow.python.client.session": (
        "headrace.runtime.session.session:Session InteractiveSession BaseSession=Session"
        " SessionInterface=Session"
    ),
    "tensorflow.python.eager.context": "headrace.graph.modes:executing_eagerly graph_mode",
    "tensorflow.python.eager.def_function": "headrace.ops.functions:function",
    "tensorflow.python.eager.function": "headrace.ops.functions:defun=function",
    f"{_FRAMEWORK}.common_shapes": "headrace.lib.early.shape_functions:*_shape",
    f"{_FRAMEWORK}.composite_tensor": "headrace.graph.specs:CompositeTensor=Composite",
    f"{_FRAMEWORK}.constant_op": "headrace.graph.convert:constant constant_v1=constant",
    f"{_FRAMEWORK}.device": "headrace.base.device_spec:DeviceSpec canonical_name",
    f"{_FRAMEWORK}.graph_io": "headrace.ops.exporting:write_graph",
    f"{_FRAMEWORK}.ops": [
        "headrace.tf._names.graph:Graph GraphKeys Operation Tensor IndexedSlices RegisterGradient"
        " NoGradient NotDifferentiable no_gradient add_to_collection* get_collection* colocate_with"
        " container control_dependencies device *_scope *_default_* convert_to_tensor*"
        " register_tensor_conversion_function",
        "headrace.graph.convert:convert_n_to_tensor internal_convert_n_to_tensor="
        "convert_n_to_tensor convert_to_tensor_v2=convert_to_tensor",
        "headrace.graph.sparse:IndexedSlices*",
        "headrace.graph.registry:get_gradient_function",
        "headrace.graph.scopes:_get_graph_from_inputs=graph_of",
        "headrace.graph.modes:executing_eagerly_outside_functions=executing_eagerly"
        " disable_eager_execution=keep_v1_behavior",
        "headrace.lib.early.shape_functions:RegisterShape set_shapes_for_outputs",
    ],
    f"{_FRAMEWORK}.sparse_tensor": "headrace.graph.sparse:SparseTensor* convert_to_tensor_or_*",
    f"{_FRAMEWORK}.tensor_spec": "headrace.graph.specs:TensorSpec",
    f"{_FRAMEWORK}.type_spec": "headrace.graph.specs:*TypeSpec type_spec_from_value=spec_of",
    f"{_FRAMEWORK}.tensor_util": [
        "headrace.graph.facts:constant_value constant_value_as_shape",
        "headrace.graph.convert:is_tensor",
        "headrace.graph.attrs:make_tensor_proto MakeNdarray=make_ndarray",
    ],
    f"{_FRAMEWORK}.test_util": [
        f"{_DECORATORS}:run_* force_* device use_gpu skip_if for_all_test_methods"
        " assert_no_garbage_created deprecated_graph_mode_only=graph_mode_only",
        f"{_DECORATORS}:run_deprecated_v1=graph_mode_only with_control_flow_v2=unchanged"
        " enable_control_flow_v2=unchanged with_c_shapes=unchanged enable_c_shapes=unchanged"
        " disable_control_flow_v2=for_reason disable_xla=for_reason no_xla_auto_jit=for_reason"
        " enable_tf_xla_constant_folding=for_reason xla_allow_fallback=for_reason"
        " assert_no_new_pyobjects_executing_eagerly=eager_only",
        "headrace.lib.testing.case:TensorFlowTestCase=TestCase CapturedWrites",
        "headrace.lib.testing.graphs:assert_equal_graph_def assert_ops_in_graph"
        " get_node_def_from_graph",
        "headrace.lib.testing.platform:gpu_device_name is_gpu_available"
        " IsGoogleCudaEnabled=is_built_with_cuda IsBuiltWithROCm=is_built_with_rocm",
    ],
    f"{_FRAMEWORK}.versions": "headrace.graph.versions",
    "tensorflow.python.ops.control_flow_util": "headrace.graph.modes:ENABLE_CONTROL_FLOW_V2",
    "tensorflow.python.ops.gradient_checker": "headrace.lib.testing.gradients:compute_*",
    "tensorflow.python.platform.benchmark": "headrace.lib.testing.benchmark",
    "tensorflow.python.platform.googletest": _TEST,
    "tensorflow.python.platform.test": _TEST,
    "tensorflow.python.util.tf_inspect": ["inspect:getargspec=getfullargspec", "inspect"],
}
