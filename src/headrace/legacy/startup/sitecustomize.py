"""Run by each Python that starts under `headrace run`, before the program.

That may be any Python that the program calls, even 2.7, so the syntax here suits them all.
"""

import os
import sys

_folder = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _folder]

if sys.version_info >= (3, 11):  # noqa: UP036
    try:
        from headrace.legacy.children import start_process
    except ImportError:
        pass  # an environment without Headrace is left as it is
    else:
        start_process()

# Hand over to the sitecustomize that this one hid.
_this_module = sys.modules.pop("sitecustomize")
try:
    __import__("sitecustomize")
except ImportError as error:
    if getattr(error, "name", "sitecustomize") != "sitecustomize":
        raise
finally:
    sys.modules.setdefault("sitecustomize", _this_module)
