"""The top-level names for graphs and shapes."""

from headrace.base.device_spec import DeviceSpec
from headrace.base.errors import OpError
from headrace.base.shapes import Dimension, TensorShape, dimension_at_index, dimension_value
from headrace.graph.convert import (
    constant,
    convert_to_tensor,
    is_tensor,
    register_tensor_conversion_function,
)
from headrace.graph.defaults import get_default_graph, get_default_session, reset_default_graph
from headrace.graph.facts import constant_value as get_static_value
from headrace.graph.graph import Graph
from headrace.graph.keys import GraphKeys
from headrace.graph.operation import Operation
from headrace.graph.registry import RegisterGradient, no_gradient
from headrace.graph.registry import no_gradient as NoGradient
from headrace.graph.registry import no_gradient as NotDifferentiable
from headrace.graph.scopes import (
    add_to_collection,
    add_to_collections,
    colocate_with,
    container,
    control_dependencies,
    device,
    get_collection,
    get_collection_ref,
    init_scope,
    name_scope,
    op_scope,
)
from headrace.graph.sparse import (
    IndexedSlices,
    IndexedSlicesSpec,
    SparseTensor,
    SparseTensorSpec,
    SparseTensorValue,
    convert_to_tensor_or_indexed_slices,
    convert_to_tensor_or_sparse_tensor,
)
from headrace.graph.specs import TensorSpec, TypeSpec
from headrace.graph.tensor import Tensor
from headrace.ops.basics import (
    group,
    identity,
    identity_n,
    no_op,
    placeholder,
    placeholder_with_default,
    stop_gradient,
)
from headrace.ops.basics import tuple_ as tuple
from headrace.ops.state import assign, assign_add, assign_sub, count_up_to
