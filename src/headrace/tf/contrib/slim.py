"""`tf.contrib.slim`."""

from headrace.lib.contrib import layers
from headrace.lib.contrib.framework import (
    VariableDeviceChooser,
    add_model_variable,
    assert_global_step,
    assert_or_get_global_step,
    assign_from_checkpoint,
    assign_from_checkpoint_fn,
    assign_from_values,
    assign_from_values_fn,
    create_global_step,
    filter_variables,
    get_global_step,
    get_local_variables,
    get_model_variables,
    get_or_create_global_step,
    get_trainable_variables,
    get_unique_variable,
    get_variable_full_name,
    get_variables,
    get_variables_by_name,
    get_variables_by_suffix,
    get_variables_to_restore,
    global_variable,
    local_variable,
    model_variable,
    variable,
)
from headrace.lib.contrib.framework.arg_scopes import (
    add_arg_scope,
    arg_scope,
    arg_scope_func_key,
    arg_scoped_arguments,
    current_arg_scope,
    has_arg_scope,
)
from headrace.lib.contrib.layers import utils
from headrace.lib.contrib.slim import (
    evaluation,
    learning,
    model_analyzer,
    nets,
    parallel_reader,
    queues,
    tfexample_decoder,
)
from headrace.lib.contrib.slim import providers as _providers
from headrace.lib.contrib.slim import summaries as _summaries
from headrace.tf._lazy import public_module
from headrace.tf.contrib import losses, metrics
from headrace.tf.contrib.layers import *

summaries = _summaries  # type: ignore[misc]  # replaces the layers' module of that name
data_decoder = data_provider = dataset = dataset_data_provider = _providers
prefetch_queue = queues

__getattr__ = public_module(__name__)
