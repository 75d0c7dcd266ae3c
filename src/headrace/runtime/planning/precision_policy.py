"""Which ops a session computes in float16, and on which devices."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from headrace.base import dtypes, errors, logging
from headrace.graph import Op
from headrace.runtime.state.devices import Backing, Device
from headrace.runtime.state.gpu_settings import is_on

_PREFIX = "TF_AUTO_MIXED_PRECISION_GRAPH_REWRITE_"
#: Only NVIDIA's builds of TensorFlow read these. The others also add a loss scale to optimizers.
_NVIDIAS_REWRITE = "TF_ENABLE_AUTO_MIXED_PRECISION_GRAPH_REWRITE"
_NVIDIAS_OTHERS = ("TF_ENABLE_AUTO_MIXED_PRECISION", "TF_ENABLE_AUTO_MIXED_PRECISION_LOSS_SCALING")
_DEFAULT, _OFF = 0, 2  # of `RewriterConfig.Toggle`
#: The major compute capability from which a GPU has units for float16 products.
_FIRST_WITH_TENSOR_CORES = 7


@dataclass(frozen=True)
class Policy:
    devices: frozenset[Backing]
    #: Op types that the user has added to the products, and those that must see float32.
    added: frozenset[str]
    spared: frozenset[str]
    #: Whether what passes from one product to the next is kept in float16 for all of its users.
    narrows_activations: bool

    def computes_in_float16(self, op: Op) -> bool:
        return op.name not in self.spared and (is_product(op) or op.name in self.added)


def chosen(config: Any, devices: Sequence[Device]) -> Policy | None:
    """None if all stays as the graph has it. `config` is a `ConfigProto` or None."""
    gpus = [device for device in devices if device.device_type == "GPU"]
    if not gpus:
        return None
    options = config and config.graph_options.rewrite_options
    toggle = options.auto_mixed_precision if options else _DEFAULT
    if toggle == _OFF or (options and options.disable_meta_optimizer):
        return None
    if toggle == _DEFAULT and not is_on(_NVIDIAS_REWRITE):
        for name in filter(is_on, _NVIDIAS_OTHERS):
            _say_once(
                f"{name} does nothing, as in TensorFlow 1.15.5. For float16, pass the optimizer "
                "through tf.train.experimental.enable_mixed_precision_graph_rewrite."
            )
        return None
    level = os.environ.get(f"{_PREFIX}LEVEL", "").upper()
    if level not in ("", "TENSOR_CORES_ONLY"):
        raise errors.UnimplementedError.of(
            f"{_PREFIX}LEVEL={level} is not supported. Unset it, or set it to TENSOR_CORES_ONLY."
        )
    suited = [
        gpu for gpu in gpus if _has_tensor_cores(gpu) or is_on(f"{_PREFIX}IGNORE_PERFORMANCE")
    ]
    if len(suited) < len(gpus):
        _say_once(
            "GPUs below compute capability 7.0 stay in float32, since float16 is no faster there. "
            f"{_PREFIX}IGNORE_PERFORMANCE=1 uses it all the same."
        )
    spared = _listed("WHITELIST_REMOVE", "GRAYLIST_REMOVE", "CLEARLIST_REMOVE", "BLACKLIST_ADD")
    added = _listed("WHITELIST_ADD")
    return Policy(frozenset(gpu.backing for gpu in suited), added, spared - added, not level)


@functools.cache
def is_product(op: Op) -> bool:
    """Whether it is heavy work on just two arrays, and is defined for both 16-bit types.

    Those are the matrix products and the convolutions. Solvers do not take bfloat16.
    """
    arrays = [arg for arg in op.schema.inputs if arg.type_attr == "T"]
    if not op.cost_rule or op.stateful or op.elementwise or len(arrays) != 2:
        return False
    return takes(op, dtypes.float16) and takes(op, dtypes.bfloat16)


def takes(op: Op, dtype: dtypes.DType) -> bool:
    allowed = op.schema.attrs["T"].allowed
    return allowed is None or dtype in allowed


def _has_tensor_cores(gpu: Device) -> bool:
    found = re.search(r"compute capability: (\d+)\.", gpu.physical_device_desc)
    return not found or int(found[1]) >= _FIRST_WITH_TENSOR_CORES


def _listed(*lists: str) -> frozenset[str]:
    joined = ",".join(os.environ.get(_PREFIX + name, "") for name in lists)
    return frozenset(joined.replace(",", " ").split())


@functools.cache
def _say_once(message: str) -> None:
    logging.warning(message)
