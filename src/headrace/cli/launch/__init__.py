"""`headrace launch`: starts every task of a cluster, and looks after them until they finish."""
