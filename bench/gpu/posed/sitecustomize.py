"""With this folder on PYTHONPATH, the second host device of every process poses as a GPU."""

from headrace.runtime.xla import backends

_real = backends.devices
backends.devices = lambda platform: _real("cpu")[1:] if platform == "gpu" else _real(platform)
