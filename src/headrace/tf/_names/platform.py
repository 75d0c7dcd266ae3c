"""The top-level names for versions, modes and logging."""

from headrace.base.logging import get_logger
from headrace.graph.modes import control_flow_v2_enabled, executing_eagerly
from headrace.graph.modes import keep_v1_behavior as disable_control_flow_v2
from headrace.graph.modes import keep_v1_behavior as disable_eager_execution
from headrace.graph.modes import keep_v1_behavior as disable_tensor_equality
from headrace.graph.modes import keep_v1_behavior as disable_v2_behavior
from headrace.graph.modes import keep_v1_behavior as disable_v2_tensorshape
from headrace.graph.modes import refuse_eager_execution as enable_eager_execution
from headrace.graph.versions import *
