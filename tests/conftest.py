import importlib.util
import os
import signal
import sys

import pytest

# A shell ignores SIGINT for what it runs in the background, and children would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
# So that no test depends on an earlier run, or leaves programs in the user's cache.
os.environ["HEADRACE_CACHE_MB"] = "0"
# Some tests expect the CPU's choice of executor. JAX_PLATFORMS=cuda,cpu runs them all on a GPU.
if importlib.util.find_spec("jax_plugins"):
    os.environ.setdefault("JAX_PLATFORMS", "cpu")


@pytest.fixture(params=["numpy", "native", "xla"])
def executor(request, monkeypatch):
    """Runs the test once under each executor, and gives that executor's name."""
    monkeypatch.setenv("HEADRACE_EXECUTOR", request.param)
    return request.param


@pytest.fixture(autouse=True)
def fresh_default_graph():
    # Not an import, so that the tests of a lower layer do not load the upper ones.
    if defaults := sys.modules.get("headrace.graph.defaults"):
        defaults.reset_default_graph()
