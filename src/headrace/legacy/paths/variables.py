"""Variables, initializers and layers."""

_CONTRIB = "tensorflow.contrib.layers.python.layers"

_ON_HANDLES = "headrace.ops.handles:*_op resource_gather"

PATHS = {
    "tensorflow.python.ops.variables": [
        "headrace.lib.variables:VariableV1=Variable",
        "headrace.lib.variables",
        "headrace.tf:initialize_*",
    ],
    "tensorflow.python.ops.variable_scope": [
        "headrace.lib.variables:variable=Variable",
        "headrace.lib.variables.scopes:_get_unique_variable_scope=unique_scope_name",
        "headrace.lib.variables.sharing:_get_default_variable_store=VariableStore",
        "headrace.lib.variables.slices:_PartitionInfo=PartitionInfo",
        "headrace.lib.variables.variable:_DEFAULT_USE_RESOURCE=_resource_by_default",
        "headrace.lib.variables",
    ],
    "tensorflow.python.ops.resource_variable_ops": [
        "headrace.lib.variables:ResourceVariable BaseResourceVariable=ResourceVariable",
        "headrace.lib.variables.kinds:is_resource_variable",
        _ON_HANDLES,
    ],
    "tensorflow.python.ops.gen_resource_variable_ops": _ON_HANDLES,
    "tensorflow.python.ops.partitioned_variables": (
        "headrace.lib.variables:create_partitioned_variables *_partitioner"
    ),
    "tensorflow.python.ops.state_ops": "headrace.lib.variables:is_variable_initialized",
    "tensorflow.python.ops.template": "headrace.lib.variables:Template make_template",
    "tensorflow.python.ops.init_ops": [
        "headrace.lib.variables.initializers",
        "headrace.lib.variables.initializers:identity_initializer=Identity _compute_fans=fans",
        "headrace.tf:*_initializer",
        "headrace.lib.variables.orthogonal_kernels:Convolution*"
        " convolutional_delta_orthogonal=ConvolutionDeltaOrthogonal"
        " convolutional_orthogonal_1d=ConvolutionOrthogonal1D"
        " convolutional_orthogonal_2d=ConvolutionOrthogonal2D"
        " convolutional_orthogonal_3d=ConvolutionOrthogonal3D",
    ],
    "tensorflow.python.layers.base": "headrace.lib.layers:Layer InputSpec",
    "tensorflow.python.layers.convolutional": "headrace.lib.layers:*Conv* *conv*",
    "tensorflow.python.layers.core": (
        "headrace.lib.layers:Dense Dropout Flatten dense dropout flatten"
    ),
    "tensorflow.python.layers.layers": "headrace.tf.layers",
    "tensorflow.python.layers.normalization": "headrace.lib.layers:Batch* batch_*",
    "tensorflow.python.layers.pooling": "headrace.lib.layers:*Pooling* *_pooling*",
    "tensorflow.python.layers.utils": [
        "headrace.legacy.layer_utils",
        "headrace.lib.keras.arguments:normalize_tuple=sizes normalize_data_format=data_format",
        "headrace.ops.control:smart_cond constant_value=smart_constant_value",
    ],
    _CONTRIB: "headrace.tf.contrib.layers",
    f"{_CONTRIB}.initializers": "headrace.lib.contrib.layers.initializers",
    f"{_CONTRIB}.layers": "headrace.lib.contrib.layers",
    f"{_CONTRIB}.regularizers": "headrace.lib.contrib.layers.regularizers",
    f"{_CONTRIB}.utils": "headrace.lib.contrib.layers.utils",
}
