"""`tf.test`."""

from headrace.lib.testing.benchmark import Benchmark, benchmark_config
from headrace.lib.testing.gradients import compute_gradient, compute_gradient_error
from headrace.lib.testing.graphs import assert_equal_graph_def
from headrace.lib.testing.platform import (
    get_temp_dir,
    gpu_device_name,
    is_built_with_cuda,
    is_built_with_gpu_support,
    is_built_with_rocm,
    is_gpu_available,
    main,
)
from headrace.tf._lazy import public_module

# A training script that only asks for a GPU need not load the test runners.
_LAZY = {
    "TestCase": "headrace.lib.testing.case",
    "create_local_cluster": "headrace.lib.testing.clusters",
    "mock": "absl.testing.absltest",
}
__getattr__ = public_module(__name__, _LAZY)
