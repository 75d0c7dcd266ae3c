"""`tf.test`: which assertions pass, and the gradient checker."""

import numpy as np
from oracle import floats, freeform

NAN = float("nan")


def outcomes(tf, method, *argument_lists):
    class Test(tf.test.TestCase):
        def runTest(self):
            pass

    found = []
    for arguments in argument_lists:
        test = Test()
        try:
            with tf.Session():
                getattr(test, method)(*arguments)
            found.append("passes")
        except Exception as error:
            found.append(type(error).__name__)
    return found


for method, argument_lists in {
    "assertAllEqual": lambda tf: [
        ([1, 2], tf.constant([1, 2])), ([1, 2], [1, 3]), ([1], 1), ([NAN], [NAN]), ([b"a"], [b"b"]),
    ],
    "assertAllClose": lambda tf: [
        (1, 1 + 1e-6), (1, 1 + 1e-5), (1, 1.1, 0.2), ([1, 1], [1]), (NAN, NAN), (NAN, 0),
        ({"a": [1.0]}, {"a": [1.0]}), ({"a": 1}, {"a": 2}), ({"a": 1}, {"b": 1}), ({"a": 1}, 1),
        ([[1.0], [1.0, 2.0]], [[1.0], [1.0, 2.0]]), ([[1.0], [1.0, 2.0]], [[1.0], [1.0, 3.0]]),
    ],
    "assertAllCloseAccordingToType": lambda tf: [(np.float16(1), 1.0005), (np.float32(1), 1.0005)],
    "assertNotAllClose": lambda tf: [([1, 2], [1, 2]), ([1, 2], [1, 3])],
    "assertNear": lambda tf: [(1, 1.1, 0.2), (1, 1.3, 0.2), (np.inf, np.inf, 0), (NAN, NAN, 1)],
    "assertArrayNear": lambda tf: [([1, 2], [1, 2.1], 0.2), ([1], [2], 0.2), ([1], [1, 1], 1)],
    "assertNDArrayNear": lambda tf: [(np.zeros(4), np.ones(4), e) for e in (1.5, 2.5)],
    "assertAllGreater": lambda tf: [([1, 2], 0), ([1, 2], 1)],
    "assertAllLessEqual": lambda tf: [([1, 2], 2), ([1, 2], 1)],
    "assertAllInRange": lambda tf: [([1, 2], 1, 2), ([1, 2], 1, 2, True), ([1, 3], 1, 2)],
    "assertAllInSet": lambda tf: [([1, 2], {1, 2, 3}), ([1, 4], (1, 2))],
    "assertDTypeEqual": lambda tf: [(tf.constant(1), np.int32), (tf.constant(1), np.int64)],
    "assertShapeEqual": lambda tf: [(np.ones(n), tf.ones(2)) for n in (2, 3)] + [([1], tf.ones(1))],
    "assertDeviceEqual": lambda tf: [("/cpu:0", "/device:CPU:0"), ("/cpu:0", "/cpu:1")],
    "assertProtoEquals": lambda tf: [(f"step: {n}", tf.Event(step=1)) for n in (1, 2)],
}.items():  # fmt: skip
    freeform(method, lambda tf, m=method, a=argument_lists: outcomes(tf, m, *a(tf)))


@freeform("compute_gradient", floats(2, 3).astype(np.float64), atol=1e-8)
def _(tf, start):
    x = tf.placeholder(tf.float64, [2, 3])
    y = tf.reduce_sum(tf.sin(x), 0)
    wrong = x + tf.stop_gradient(x)
    with tf.Session():
        return (
            tf.test.compute_gradient(x, [2, 3], y, [3], start),
            np.float64(tf.test.compute_gradient_error(x, [2, 3], wrong, [2, 3], start)),
        )
