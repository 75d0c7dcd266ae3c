"""Runs the program's own Python 2 code, converted in memory.

`choice` decides which programs those are, and `starting` applies that to each process.
`syntax` rewrites the text, line for line, until Python 3 can parse it. `semantics` then rewrites
the tree so that it means what it meant, by calls into `runtime` and names from `old_builtins`.
"""

# The global through which converted code reaches `runtime`, and by which it is recognised.
RUNTIME_NAME = "__py2__"
# Set in a module that imports `division` from `__future__`, which `exec` and `eval` inherit.
DIVISION_NAME = "__py2_division__"
