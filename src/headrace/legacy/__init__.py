"""Making old programs load."""
