"""The dataset and iterator ops, and how their elements flow when a graph runs."""
