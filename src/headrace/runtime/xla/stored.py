"""Saving a compiled program for later processes, and loading it there without tracing."""

from __future__ import annotations

import functools
import hashlib
import os
import pickle
import platform
import sys
from typing import Any

import jax
import jaxlib
import ml_dtypes
import numpy as np
from jax.experimental import serialize_executable

from headrace.base import logging, source_stamp
from headrace.base.disk_cache import users_cache
from headrace.runtime.state import gpu_settings


class Slot:
    """The place in the disk cache of the program that has this fingerprint."""

    def __init__(self, fingerprint: str | None, sharding: Any) -> None:
        self._cache = users_cache() if fingerprint and source_stamp.still_holds() else None
        mesh = getattr(sharding, "mesh", None)
        self._devices = list(sharding.device_set if mesh is None else mesh.devices.flat)
        if self._cache:
            devices = [(d.id, d.device_kind, d.client.platform_version) for d in self._devices]
            settings = os.environ.get("XLA_FLAGS"), gpu_settings.chosen()
            identity = fingerprint, devices, settings, _software(), _processor()
            self._key = hashlib.sha256(repr(identity).encode()).hexdigest()

    def load(self) -> tuple[Any, Any] | None:
        """The program, and what was saved with it."""
        if not self._cache or not (content := self._cache.get(self._key)):
            return None
        try:
            (code, takes, gives), outline, _callees = pickle.loads(content)
            if b"lapack_" in code:  # JAX links LAPACK only when it lowers a call of it
                jax.jit(jax.numpy.linalg.cholesky).trace(np.eye(2, dtype=np.float32)).lower(
                    lowering_platforms=("cpu",)
                )
            return serialize_executable.deserialize_and_load(
                code, takes, gives, self._devices[0].client, self._devices
            ), outline
        except Exception as error:
            logging.debug("Compiling again what could not be loaded: %r", error)
            return None

    def save(self, program: Any, outline: Any, callees: Any) -> None:
        """The generated code that it calls is made again as `callees` are unpickled."""
        if not self._cache or not source_stamp.still_holds():  # tracing may have loaded modules
            return
        try:
            content = pickle.dumps((serialize_executable.serialize(program), outline, callees))
        except Exception as error:  # some backends and programs cannot be written out
            logging.debug("A compiled step cannot be kept: %r", error)
        else:
            self._cache.put(self._key, content)


def _software() -> Any:
    libraries = [library.__version__ for library in (jax, jaxlib, ml_dtypes, np)]
    return source_stamp.AT_IMPORT, libraries, sys.version


@functools.cache
def _processor() -> Any:
    """Machines that share a home folder differ in their instructions and their cores."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    try:
        with open("/proc/cpuinfo") as lines:
            features = next(line for line in lines if line.startswith(("flags", "Features")))
    except (OSError, StopIteration):
        features = platform.node()
    return platform.machine(), features, cores
