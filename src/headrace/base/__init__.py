"""What every layer needs: errors, dtypes, shapes, files, logging."""

import headrace.base.source_stamp  # noqa: F401 (it must be taken before the rest is loaded)
