"""Variables, their scopes, initializers and partitioning."""
