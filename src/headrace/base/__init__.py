"""What every layer needs: errors, dtypes, shapes, files, logging."""

import headrace.base.source_stamp  # it must be taken before the rest is loaded
