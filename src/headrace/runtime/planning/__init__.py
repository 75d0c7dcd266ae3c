"""The passes from a graph to a plan: prune, place, lower, order, and cut into stages."""
