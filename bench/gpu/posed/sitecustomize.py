"""With this folder on PYTHONPATH, the second host device of every process poses as a GPU."""

from headrace.runtime.xla import backends, options

_real = backends.devices
backends.devices = lambda platform: _real("cpu")[1:] if platform == "gpu" else _real(platform)
_needed = options._for_results  # the CPU's compiler must still keep the fences
options._for_results = lambda platform: _needed("cpu") | _needed(platform)
