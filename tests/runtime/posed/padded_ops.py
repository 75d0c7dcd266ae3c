"""Op cases and random graphs, padded with rubbish, give what they give unpadded.

A sample is run. HEADRACE_ALL_PADDED=1 runs every case, and more graphs, in about twenty minutes.
"""

import os

import numpy as np
import padding
import pytest
from oracle import cases, recordings
from oracle.compare import check
from random_graphs import generate
from random_graphs.executors import footings, on_executor
from random_graphs.judging import first_difference, report
from random_graphs.known import AMONG_EXECUTORS

from headrace import tf

IS_ALL = bool(os.environ.get("HEADRACE_ALL_PADDED"))
FED = [
    pytest.param(family, case, id=f"{family}/{name}")
    for family in cases.families()
    for name, case in cases.load(family).items()
    if any(max(x.shape, default=0) > 1 for x in case.inputs)
]


@pytest.mark.parametrize(("family", "case"), FED if IS_ALL else FED[7::60])
def test_case(gpu, monkeypatch, family, case):
    padding.force(monkeypatch, axes=(0, 1, 2))
    check(tf, case, recordings.read(family)[case.name], other_forms=False)


@pytest.mark.parametrize("seed", range(1000, 1200 if IS_ALL else 1003))
def test_random_graph(gpu, monkeypatch, seed):
    program = generate(seed)
    reference, footing = on_executor("numpy", program), footings(program)
    with monkeypatch.context() as patches:
        padding.force(patches, axes=(0, 1, 2))
        outcome = on_executor("xla", program, reference)
    difference = first_difference(program, outcome, reference, footing, AMONG_EXECUTORS, set())
    assert not difference, report(program, difference)


def test_forcing_does_pad(gpu, monkeypatch):
    outcomes = padding.force(monkeypatch, axes=(0,))
    x = tf.placeholder(tf.float32, [None])
    assert tf.Session().run(tf.reduce_mean(x), {x: [1, 2, 6]}) == 3 and outcomes == ["padded"]


def _image(x):
    return tf.stack([x, -x], -1)[None]


FUNCTIONS = {
    "slices": lambda x: tf.reduce_sum(x[1:-1, ::2]) + x[::-1, -2:] * x[-1, 0],
    "clipped_slices": lambda x: tf.concat([x[:5], x[-3:], x[2:7:3]], 0),
    "joins": lambda x: tf.concat([tf.tile(x, [2, 1]), tf.pad(x, [[1, 2], [0, 0]]), x], 0),
    "reshapes": lambda x: tf.reshape(tf.reshape(tf.transpose(x), [-1]), tf.shape(x)) * x,
    "broadcasts": lambda x: x[1:, :1] * x[:1, 1:] + tf.reduce_mean(x, 0)[1:],
    "orders": lambda x: tf.sort(x, 1) + tf.cumsum(x, 0, reverse=True) + tf.reduce_min(x, 0),
    "picks": lambda x: tf.gather(x, tf.argmax(x, 0)) + tf.one_hot(0, tf.shape(x)[1]),
    "products": lambda x: tf.nn.softmax(tf.matmul(x, x, transpose_b=True)) @ x,
    "convolution": lambda x: tf.nn.conv2d(_image(x), tf.ones([3, 2, 2, 1]), [1, 2, 3, 1], "SAME"),
    "max_pool": lambda x: tf.nn.max_pool(_image(x), 3, 2, "SAME"),
    "wide_max_pool": lambda x: tf.nn.max_pool(_image(x), 6, 2, "SAME"),
    "avg_pool": lambda x: tf.nn.avg_pool(_image(x), [2, 3], [1, 2], "SAME"),
    "resize": lambda x: tf.image.resize_bilinear(_image(x), tf.shape(x)[::-1] + 1, True),
    "scan": lambda x: tf.scan(lambda a, b: tf.tanh(a) + b, x),
    "reversed_rows": lambda x: tf.reverse_sequence(x, tf.argmax(x, 1), 1, 0),
    "draws": lambda x: x * tf.random.stateless_uniform(tf.shape(x), [1, 2]),
    "shape_as_data": lambda x: x * tf.to_float(tf.equal(tf.shape(x)[0], tf.shape(x)[1] + 1)),
}


@pytest.mark.parametrize("name", [*FUNCTIONS][:: 1 if IS_ALL else 8])
def test_one_program_is_right_for_every_size_that_it_takes(gpu, traffic, monkeypatch, name):
    def outcomes(device):
        random = np.random.RandomState(0)
        with tf.Graph().as_default(), tf.device(device):
            x = tf.placeholder(tf.float32, [None, None])
            y = FUNCTIONS[name](x)
            fetches = [y, tf.convert_to_tensor(tf.gradients(tf.sin(y), x)[0])]
            session, shapes = tf.Session(), random.permutation(list(np.ndindex(7, 7))) + 2
            return [session.run(fetches, {x: random.randn(*s)}) for s in [(9, 9), (8, 7), *shapes]]

    padding.use_rubbish(monkeypatch)
    found = outcomes("/gpu:0")
    assert traffic.obstacles == [] and traffic.on_numpy == 0
    monkeypatch.setenv("HEADRACE_EXECUTOR", "numpy")
    for ours, reference in zip(found, outcomes("/cpu:0"), strict=True):
        for pair in zip(ours, reference, strict=True):
            np.testing.assert_allclose(*pair, rtol=1e-4, atol=1e-4, strict=True)
