"""Arrays that only note what is done to them, and the program of machine code that then does it.

`sizes` and `arrays` make the notes, and `library` gives them NumPy's functions. `fusion` groups and
orders the work, `launches` turns each group into a call, and `program` runs the calls.
"""
