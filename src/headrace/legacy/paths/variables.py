"""Variables, initializers and layers."""

_CONTRIB = "tensorflow.contrib.layers.python.layers"

PATHS = {
    "tensorflow.python.ops.variables": [
        "headrace.variables:VariableV1=Variable",
        "headrace.variables",
        "headrace.tf:initialize_*",
    ],
    "tensorflow.python.ops.variable_scope": [
        "headrace.variables:variable=Variable",
        "headrace.variables.scopes:_get_unique_variable_scope=unique_scope_name",
        "headrace.variables.sharing:_get_default_variable_store=VariableStore",
        "headrace.variables.slices:_PartitionInfo=PartitionInfo",
        "headrace.variables.variable:_DEFAULT_USE_RESOURCE=_resource_by_default",
        "headrace.variables",
    ],
    "tensorflow.python.ops.resource_variable_ops": [
        "headrace.variables:ResourceVariable BaseResourceVariable=ResourceVariable",
        "headrace.variables.kinds:is_resource_variable",
    ],
    "tensorflow.python.ops.partitioned_variables": (
        "headrace.variables:create_partitioned_variables *_partitioner"
    ),
    "tensorflow.python.ops.state_ops": "headrace.variables:is_variable_initialized",
    "tensorflow.python.ops.template": "headrace.variables:Template make_template",
    "tensorflow.python.ops.init_ops": [
        "headrace.variables.initializers",
        "headrace.variables.initializers:identity_initializer=Identity _compute_fans=fans",
        "headrace.tf:*_initializer",
        "headrace.variables.orthogonal_kernels:Convolution*"
        " convolutional_delta_orthogonal=ConvolutionDeltaOrthogonal"
        " convolutional_orthogonal_1d=ConvolutionOrthogonal1D"
        " convolutional_orthogonal_2d=ConvolutionOrthogonal2D"
        " convolutional_orthogonal_3d=ConvolutionOrthogonal3D",
    ],
    "tensorflow.python.layers.base": "headrace.layers:Layer InputSpec",
    "tensorflow.python.layers.convolutional": "headrace.layers.convolutional",
    "tensorflow.python.layers.core": "headrace.layers.core",
    "tensorflow.python.layers.layers": "headrace.layers",
    "tensorflow.python.layers.normalization": "headrace.layers.normalization",
    "tensorflow.python.layers.pooling": "headrace.layers.pooling",
    "tensorflow.python.layers.utils": [
        "headrace.legacy.layer_utils",
        "headrace.layers.arguments:normalize_tuple=sizes normalize_data_format=data_format",
        "headrace.ops.control:smart_cond constant_value=smart_constant_value",
    ],
    _CONTRIB: "headrace.tf.contrib.layers",
    f"{_CONTRIB}.initializers": "headrace.contrib.layers.initializers",
    f"{_CONTRIB}.layers": "headrace.contrib.layers",
    f"{_CONTRIB}.regularizers": "headrace.contrib.layers.regularizers",
    f"{_CONTRIB}.utils": "headrace.contrib.layers.utils",
}
