"""`tf.compat.v1` is `tf` itself; this file serves the `import` statements that name it."""

import sys

from headrace import tf
from headrace.base.importing import PackageAlias

# Without the finder, `import headrace.tf.compat.v1.nn` would load `nn` a second time.
sys.meta_path.insert(0, PackageAlias(__name__))
sys.modules[__name__] = tf
