"""The processor that code is generated for."""

from __future__ import annotations

import functools
import os
from typing import Any, NamedTuple

from headrace.base import arithmetic

VARIABLE = "HEADRACE_NATIVE_TARGET"
_X86 = "x86_64-unknown-linux-gnu"


class Target(NamedTuple):
    triple: str
    cpu: str
    features: str

    @property
    def has_avx512(self) -> bool:
        return "+avx512f," in self.features + ","

    @property
    def vector_bytes(self) -> int:
        return 64 if self.has_avx512 else 32 if "+avx2" in self.features else 16

    @property
    def registers(self) -> int:
        return 32 if self.has_avx512 or self.triple.startswith(("aarch64", "arm64")) else 16


#: Code for these can be assembled on any machine.
KNOWN = {
    "sse2": Target(_X86, "x86-64", ""),
    "avx2": Target(_X86, "haswell", "+avx2,+fma"),
    "avx512": Target(_X86, "skylake-avx512", "+avx2,+avx512f"),
    "neon": Target("aarch64-unknown-linux-gnu", "generic", "+neon"),
}


@functools.cache
def llvm() -> Any:
    binding = arithmetic.library("llvmlite.binding")
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    binding.initialize_native_asmparser()
    return binding


@functools.cache
def current() -> Target:
    """This machine's, unless the environment holds it to less."""
    binding, asked = llvm(), os.environ.get(VARIABLE)
    features = binding.get_host_cpu_features()
    host = Target(binding.get_process_triple(), binding.get_host_cpu_name(), features.flatten())
    if not asked:
        return host
    usable = [name for name in ("sse2", "avx2") if features.get(name)]
    if asked not in usable:
        raise ValueError(f"{VARIABLE} is {asked!r}; unset it, or set it to one of {usable}.")
    return KNOWN[asked]._replace(triple=host.triple)
