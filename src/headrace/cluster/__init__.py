"""Running a graph on several tasks.

The client plans each step and cuts it by task (`placement`, `partition`). It registers each piece
with its task (`shipping`), and then runs the pieces in order (`client`, `links`). A task keeps the
variables and runs its pieces with the ordinary runtime (`task`), behind gRPC (`service`, `server`).
"""
