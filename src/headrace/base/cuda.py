"""Which of JAX's builds for CUDA suits this machine, and what to tell a user who lacks it."""

from __future__ import annotations

import functools
import importlib.util
import os
from typing import NamedTuple

from headrace.base import hardware, logging
from headrace.base.hardware import Hardware

#: The names in `JAX_PLATFORMS` that let JAX use an NVIDIA GPU.
PLATFORMS = ("cuda", "gpu")
#: A machine with NVIDIA's driver has one of these. The last is that of Windows, seen from Linux.
DRIVER_FILES = ("/dev/nvidia0", "/dev/nvidiactl", "/dev/dxg")


class _Needs(NamedTuple):
    driver: int
    capability: tuple[int, int]


#: The least that each major version of CUDA needs, the newest first.
_BUILDS = {13: _Needs(580, (7, 5)), 12: _Needs(525, (5, 2))}


def installed() -> list[int]:
    """The major versions for which JAX's plugin is installed."""
    return [major for major in _BUILDS if importlib.util.find_spec(f"jax_cuda{major}_plugin")]


def is_hidden() -> bool:
    """Whether `CUDA_VISIBLE_DEVICES` leaves no GPU. CUDA stops at an entry such as -1."""
    first = os.environ.get("CUDA_VISIBLE_DEVICES", "0").partition(",")[0].strip()
    return not first.startswith(("GPU-", "MIG-", *"0123456789"))


def _suiting(gpus: list[Hardware]) -> list[int]:
    """What the driver does not tell is taken to suit, and the older build is then the safer."""
    majors = [
        major
        for major, needs in _BUILDS.items()
        if all((gpu.driver or needs.driver) >= needs.driver for gpu in gpus)
        and all((gpu.capability or needs.capability) >= needs.capability for gpu in gpus)
    ]
    return majors if all(gpu.driver and gpu.capability for gpu in gpus) else majors[::-1]


def advice(gpus: list[Hardware]) -> str | None:
    """How to make these GPUs usable. None if the right extra is installed."""
    suiting, present, oldest = _suiting(gpus), installed(), _BUILDS[min(_BUILDS)]
    if not suiting and (driver := gpus[0].driver) and driver < oldest.driver:
        return f"Update NVIDIA's driver from version {driver} to {oldest.driver} or later."
    if not suiting:
        return "JAX needs a compute capability of {}.{} or more.".format(*oldest.capability)
    best = next((major for major in suiting if major in present), suiting[0])
    steps = [f"pip uninstall jax-cuda{n}-plugin jax-cuda{n}-pjrt" for n in present if n != best]
    if best not in present:
        steps.append(f"pip install 'jax[cuda{best}]'")
    if not steps:
        return None
    return (
        f"Headrace's `cuda{best}` extra suits this driver and card. To get it"
        f"{' alone' * bool(present)}: {' && '.join(steps)}"
    )


@functools.cache
def warn_if_unused(failure: str = "") -> None:
    """For a process that wanted a GPU and got none. `failure` is JAX's reason, if it gave one."""
    if not any(map(os.path.exists, DRIVER_FILES)):
        return
    if gpus := hardware.visible_gpus(hardware.nvidia_gpus()):
        cause = f"CUDA failed to start ({failure or 'JAX gives no reason'})"
        logging.warning(
            "Running on the CPU, and not on the %s: %s. %s (An empty CUDA_VISIBLE_DEVICES turns "
            "this message off.)",
            gpus[0].model,
            cause if installed() else "JAX's support for CUDA is not installed",
            advice(gpus) or "`headrace devices` shows the GPUs and what holds their memory.",
        )
