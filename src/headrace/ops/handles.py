"""Functions on the handles of variables: what libraries know as `gen_resource_variable_ops`."""

from headrace.ops import state
from headrace.ops.array.gathering import ResourceGather
from headrace.ops.common import raw_function

var_handle_op = raw_function(state.VarHandleOp)
var_is_initialized_op = raw_function(state.VarIsInitializedOp)
read_variable_op = raw_function(state.ReadVariableOp)
assign_variable_op = raw_function(state.AssignVariableOp)
assign_add_variable_op = raw_function(state.AssignAddVariableOp)
assign_sub_variable_op = raw_function(state.AssignSubVariableOp)
resource_gather = raw_function(ResourceGather)
