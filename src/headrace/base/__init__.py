"""What every layer needs: errors, dtypes, shapes, files, logging."""
