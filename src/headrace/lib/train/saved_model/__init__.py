"""SavedModel: a folder with graphs, their signatures, variables and assets."""
