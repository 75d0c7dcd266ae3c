"""What a test asks of the machine, and the entry point of a test file."""

from __future__ import annotations

import atexit
import functools
import importlib.util
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Sequence

from headrace.base import cuda, errors
from headrace.graph import Graph
from headrace.ops.basics import no_op
from headrace.runtime.session.session import Session

_FIRST_GPU = "/device:GPU:0"


def main(argv: Sequence[str] | None = None) -> None:
    """Run the tests of `__main__`, and exit."""
    from absl.testing import absltest

    if argv is not None:
        sys.argv = list(argv)
    absltest.main()


@functools.cache
def get_temp_dir() -> str:
    """A folder that this process's tests share, removed when it ends."""
    parent = os.environ.get("TEST_TMPDIR") or None
    if parent:
        os.makedirs(parent, exist_ok=True)
    folder, owner = tempfile.mkdtemp(prefix="headrace-test-", dir=parent), os.getpid()

    @atexit.register
    def remove() -> None:
        if os.getpid() == owner:  # not a forked child
            shutil.rmtree(folder, ignore_errors=True)

    return folder


def gpu_device_name() -> str:
    """The name of the first GPU, or an empty string if there is none."""
    with Graph().as_default() as graph, graph.device(_FIRST_GPU), Session() as session:
        try:
            session.run(no_op())
        except errors.InvalidArgumentError:
            return ""
    return _FIRST_GPU


def is_gpu_available(
    cuda_only: bool = False, min_cuda_compute_capability: tuple[int, int] | None = None
) -> bool:
    """Whether a GPU is there to run on."""
    if not gpu_device_name() or (cuda_only and not is_built_with_cuda()):
        return False
    if min_cuda_compute_capability is None:
        return True
    with Session(graph=Graph()) as session:
        described = " ".join(device.physical_device_desc for device in session.list_devices())
    found = re.findall(r"compute capability: (\d+)\.(\d+)", described)
    return any((int(major), int(minor)) >= min_cuda_compute_capability for major, minor in found)


def is_built_with_cuda() -> bool:
    """Whether JAX's support for NVIDIA GPUs is installed."""
    return bool(cuda.installed())


def is_built_with_rocm() -> bool:
    """Whether JAX's support for AMD GPUs is installed."""
    return any(importlib.util.find_spec(f"jax_{name}_plugin") for name in ("rocm60", "rocm7"))


def is_built_with_gpu_support() -> bool:
    """Whether the installed JAX can use a GPU."""
    return is_built_with_cuda() or is_built_with_rocm()
