"""How a graph runs here: the planning passes, the two executors and `Session`."""
