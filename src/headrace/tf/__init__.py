"""The public names of TensorFlow 1.15."""

from headrace.tf._lazy import public_module
from headrace.tf._names.array import *
from headrace.tf._names.assertions import *
from headrace.tf._names.control import *
from headrace.tf._names.debugging import *
from headrace.tf._names.dtypes import *
from headrace.tf._names.early import *
from headrace.tf._names.graph import *
from headrace.tf._names.io import *
from headrace.tf._names.linalg import *
from headrace.tf._names.math import *
from headrace.tf._names.numbers import *
from headrace.tf._names.platform import *
from headrace.tf._names.platform import COMPILER_VERSION, GIT_VERSION, VERSION
from headrace.tf._names.random import *
from headrace.tf._names.sparse import *
from headrace.tf._names.strings import *
from headrace.tf._names.variables import *

__version__, __git_version__, __compiler_version__ = VERSION, GIT_VERSION, COMPILER_VERSION

_PROTOS = [
    "AttrValue", "ConfigProto", "Event", "GPUOptions", "GraphDef", "GraphOptions", "HistogramProto",
    "LogMessage", "MetaGraphDef", "NameAttrList", "NodeDef", "OptimizerOptions", "RunMetadata",
    "RunOptions", "SessionLog", "Summary", "SummaryMetadata", "TensorInfo",
]  # fmt: skip
_EARLY_SUMMARIES = [
    "audio_summary", "histogram_summary", "image_summary", "merge_all_summaries", "merge_summary",
    "scalar_summary",
]  # fmt: skip
_LAZY = {
    **dict.fromkeys(_EARLY_SUMMARIES, "headrace.lib.early.summaries"),
    **{
        f"batch_{name}": f"headrace.ops.signal:{name}"
        for name in ["fft", "fft2d", "fft3d", "ifft", "ifft2d", "ifft3d"]
    },
    **dict.fromkeys(_PROTOS, "headrace.formats.protos"),
    **dict.fromkeys(["fft", "fft2d", "fft3d", "ifft", "ifft2d", "ifft3d"], "headrace.ops.signal"),
    "Module": "headrace.lib.module",
    "OptionalSpec": "headrace.lib.data.experimental.optional",
    "tables_initializer": "headrace.lib.lookup",
    "initialize_all_tables": "headrace.lib.lookup:tables_initializer",
    "import_graph_def": "headrace.ops.importing",
    "make_ndarray": "headrace.graph.attrs",
    "make_tensor_proto": "headrace.graph.attrs",
}

__getattr__ = public_module(__name__, _LAZY)
