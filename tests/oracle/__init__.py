"""Compares Headrace with results recorded from TensorFlow 1.15.5.

A family of cases is a file, `tests/cases/<family>.py`. It is Python 3.7, imports only NumPy and
this package, and is handed `tf`, so that it runs under TensorFlow and Headrace alike:

    from oracle import case, floats, freeform, ints

    case("add", lambda tf, x, y: tf.add(x, y), floats(2, 3), floats(3), order=2)
    case("add/mismatch", lambda tf, x, y: x + y, floats(2), floats(3), raises=True)

    for name in ["sin", "cos"]:
        case(name, lambda tf, x, name=name: getattr(tf, name)(x), floats(4))

    @case("descent", floats(3), runs=3)
    def _(tf, x):
        w = tf.Variable([1.0, 2.0, 3.0])
        return tf.train.GradientDescentOptimizer(0.1).minimize(tf.square(w - x)), w

    @freeform("fetch_a_dict")
    def _(tf):
        with tf.Session() as session:
            return session.run({"one": tf.constant(1)})

Record a family after any change to its code, then test it:

    python tests/record.py --python TENSORFLOW_PYTHON basics    # or set TF1_PYTHON
    pytest tests/test_oracle.py -k basics/                      # -k "basics/add and numpy"

Inputs are arrays, each fed through a placeholder (`x0`, `x1`, ...). `floats`, `positive`, `ints`,
`bools` and `complexes` draw seeded ones, inside a case's function too. Python numbers and lists
become float32, int32, bool or string. What must be a constant, such as an axis, goes in the
function.

The function returns any nest of lists, tuples and dicts, whose leaves are tensors, variables,
`IndexedSlices`, sparse tensors, operations and plain values (arrays, shapes and dtypes among them).
Variables and tables are initialised. Then each run first runs the operations, if there are any,
and next fetches everything else at once, so that nothing races with an update: for a metric, return
`update.op, value`.

What is compared:

- Each output's value, dtype and name, and the plain values.
- Static shapes, with the inputs' shapes `known`, and, building only, with an unknown first
  dimension (`batch`), no known dimension (`dims`) and no known `rank`. A form that TensorFlow
  cannot build is skipped. Knowing less than TensorFlow fails; knowing more must agree with
  the value.
- Gradients of the float and complex outputs, under seeded weights, with respect to the float and
  complex inputs and the trainable variables; and whether each is None, `IndexedSlices`, or missing
  (LookupError).

Options of `case`; `freeform` takes the last four:

    order=N       Gradients up to this order. The default is 1, or 0 for a case that returns an
                  operation or has several runs.
    runs=N        Record N successive runs.
    names=False   Do not compare the outputs' names.
    fed_as=FORM   Run with `batch`, `dims` or `rank` placeholders, to exercise dynamic shapes.
    raises=True   Expect an error; its class, and whether building or running raised it, are
                  compared. A string also demands those words in the message.
    values=False  Compare only the shapes and dtypes of arrays, as for unseeded random ops.
    rtol=, atol=  Replace the defaults, which are in `oracle.compare.TOLERANCES`.

A `freeform` case gets a fresh default graph and its inputs as arrays, manages its own sessions, and
returns plain values.
"""

from oracle.cases import case, freeform
from oracle.inputs import bools, complexes, floats, ints, positive

__all__ = ["bools", "case", "complexes", "floats", "freeform", "ints", "positive"]
