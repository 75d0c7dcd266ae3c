"""`tf.train`."""

from headrace.formats.cluster_spec import ClusterSpec
from headrace.lib.train.coordinator import Coordinator, LooperThread
from headrace.lib.train.input import *
from headrace.lib.train.moving_averages import ExponentialMovingAverage
from headrace.lib.train.optimizers import *
from headrace.lib.train.schedules import *
from headrace.lib.train.step_counter import (
    assert_global_step,
    create_global_step,
    get_global_step,
    get_or_create_global_step,
    global_step,
)
from headrace.tf._lazy import public_module
from headrace.tf.train._saving import *
from headrace.tf.train._supervised import *

_PROTOS = [
    "BytesList", "Example", "Feature", "FeatureList", "FeatureLists", "Features", "FloatList",
    "Int64List", "SaverDef", "SequenceExample", "ClusterDef", "JobDef", "ServerDef",
]  # fmt: skip

_LAZY = {
    "SyncReplicasOptimizerV2": f"{__name__}:SyncReplicasOptimizer",
    "SummaryWriter": "headrace.lib.summary.writer:FileWriter",
    "SummaryWriterCache": "headrace.lib.summary.writer:FileWriterCache",
    **dict.fromkeys(_PROTOS, "headrace.formats.protos"),
    **dict.fromkeys(["VocabInfo", "warm_start"], "headrace.lib.train.saving.warm_starting"),
    "Server": "headrace.cluster.server",
    "import_meta_graph": "headrace.lib.train.saving.importing",
}

__getattr__ = public_module(__name__, _LAZY)
