"""One case of each kind that the oracle supports."""

import numpy as np
from oracle import bools, case, complexes, floats, freeform, ints, positive

case("add", lambda tf, x, y: tf.add(x, y), floats(2, 3), floats(3))
case("multiply", lambda tf, x, y: x * y * x, floats(2, 3), floats(3), order=2)
case("multiply/batch", lambda tf, x, y: x * y, floats(2, 3), floats(1, 3), fed_as="batch")
case("multiply/complex", lambda tf, x, y: x * y, complexes(2), complexes(2))
case("log/float64", lambda tf, x: tf.log(x), positive(3, dtype="float64"), order=2)
case("log/not_finite", lambda tf, x: tf.log(x), [0.0, -1.0, np.inf], order=0)
case("cast/bfloat16", lambda tf, x: tf.cast(x, tf.bfloat16), floats(3))
case("empty", lambda tf, x: -x, floats(0, 3))
case("scalar", lambda tf, x: -x, 1.5)
case("strings", lambda tf, x, y: [tf.identity(x), tf.identity(y)], ["a", "é"], b"\xff\x00")
case("nest", lambda tf, x: {"not": tf.logical_not(x), "plain": (x.shape, x.dtype, 2.5)}, bools(3))
case("gradient/none", lambda tf, x, y: x + tf.stop_gradient(y), floats(2), floats(2))
case("gradient/slices", lambda tf, x, i: tf.gather(x, i), floats(4, 2), ints(5, high=4), order=2)
case("gradient/missing", lambda tf, x: tf.unique(x).y, [1.0, 2.0, 1.0])
case("slices", lambda tf, x, i: tf.IndexedSlices(x, i), floats(2, 3), [3, 1])
case("random/seeded", lambda tf: tf.random_uniform([3], seed=1), runs=2)
case("random/unseeded", lambda tf: tf.random_uniform([3]), values=False)
case("error/build", lambda tf, x, y: x + y, floats(2), floats(3), raises=True)
case("error/run", lambda tf, x, i: tf.gather(x, i), floats(2), [2], raises="is not in [0, 2)")


@case("variable", floats(3))
def _(tf, x):
    weights = tf.Variable(floats(3), name="weights")
    return weights * x, weights, [variable.name for variable in tf.global_variables()]


@case("updates", floats(3), runs=3)
def _(tf, x):
    total = tf.Variable(np.zeros(3, np.float32))
    return tf.assign_add(total, x).op, total


@freeform("own_session")
def _(tf):
    with tf.Session() as session:
        return session.run({"one": tf.constant(1), "more": [tf.constant([2.0]), tf.constant("a")]})
