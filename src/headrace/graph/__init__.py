"""What a computation is: tensors, operations, scopes and the op registry."""

from headrace.base.shapes import Dims
from headrace.graph import dims
from headrace.graph.convert import constant, convert_to_tensor, is_tensor
from headrace.graph.defaults import get_default_graph
from headrace.graph.evaluation import Fact
from headrace.graph.facts import as_dims, as_sizes, constant_value, value_of
from headrace.graph.graph import Graph
from headrace.graph.kernels import Array, Context, Namespace, Ref, lowerable
from headrace.graph.keys import GraphKeys
from headrace.graph.operation import Operation
from headrace.graph.registry import Op
from headrace.graph.scopes import colocate_with, control_dependencies, init_scope, name_scope
from headrace.graph.sparse import IndexedSlices, SparseTensor
from headrace.graph.tensor import Tensor
