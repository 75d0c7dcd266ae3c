"""`Variable`, variable scopes, initializers and partitioning."""

from headrace.lib.variables import initializers
from headrace.lib.variables.collections import (
    all_variables,
    assert_variables_initialized,
    global_variables,
    global_variables_initializer,
    is_variable_initialized,
    local_variables,
    local_variables_initializer,
    model_variables,
    moving_average_variables,
    report_uninitialized_variables,
    tables_initializer,
    trainable_variables,
    variables_initializer,
)
from headrace.lib.variables.kinds import RefVariable, ResourceVariable
from headrace.lib.variables.partitioned import (
    PartitionedVariable,
    fixed_size_partitioner,
    min_max_variable_partitioner,
    variable_axis_size_partitioner,
)
from headrace.lib.variables.scopes import (
    VariableScope,
    create_partitioned_variables,
    get_local_variable,
    get_variable,
    get_variable_scope,
    no_regularizer,
    variable_op_scope,
    variable_scope,
)
from headrace.lib.variables.sharing import AUTO_REUSE
from headrace.lib.variables.templates import Template, make_template
from headrace.lib.variables.variable import (
    Variable,
    VariableAggregation,
    VariableSynchronization,
    disable_resource_variables,
    enable_resource_variables,
    resource_variables_enabled,
    variable_creator_scope,
)
