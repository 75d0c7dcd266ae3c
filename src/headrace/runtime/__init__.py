"""How a graph runs here: the planning passes, the executors and `Session`."""
