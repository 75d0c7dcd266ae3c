"""Variables, their scopes and their initializers."""

from headrace.lib.variables import (
    AUTO_REUSE,
    Variable,
    VariableAggregation,
    VariableScope,
    VariableSynchronization,
    all_variables,
    assert_variables_initialized,
    create_partitioned_variables,
    disable_resource_variables,
    enable_resource_variables,
    fixed_size_partitioner,
    get_local_variable,
    get_variable,
    get_variable_scope,
    global_variables,
    global_variables_initializer,
    is_variable_initialized,
    local_variables,
    local_variables_initializer,
    make_template,
    min_max_variable_partitioner,
    model_variables,
    moving_average_variables,
    no_regularizer,
    report_uninitialized_variables,
    resource_variables_enabled,
    tables_initializer,
    trainable_variables,
    variable_axis_size_partitioner,
    variable_creator_scope,
    variable_op_scope,
    variable_scope,
    variables_initializer,
)
from headrace.lib.variables import global_variables_initializer as initialize_all_variables
from headrace.lib.variables import local_variables_initializer as initialize_local_variables
from headrace.lib.variables import tables_initializer as initialize_all_tables
from headrace.lib.variables import variables_initializer as initialize_variables
from headrace.lib.variables.initializers import Constant as constant_initializer
from headrace.lib.variables.initializers import GlorotNormal as glorot_normal_initializer
from headrace.lib.variables.initializers import GlorotUniform as glorot_uniform_initializer
from headrace.lib.variables.initializers import Ones as ones_initializer
from headrace.lib.variables.initializers import Orthogonal as orthogonal_initializer
from headrace.lib.variables.initializers import RandomNormal as random_normal_initializer
from headrace.lib.variables.initializers import RandomUniform as random_uniform_initializer
from headrace.lib.variables.initializers import TruncatedNormal as truncated_normal_initializer
from headrace.lib.variables.initializers import (
    UniformUnitScaling as uniform_unit_scaling_initializer,
)
from headrace.lib.variables.initializers import VarianceScaling as variance_scaling_initializer
from headrace.lib.variables.initializers import Zeros as zeros_initializer
