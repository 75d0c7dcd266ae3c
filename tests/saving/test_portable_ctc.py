import numpy as np
from headrace import tf


def test_a_dense_ctc_loss_and_its_gradient_survive_an_export():
    logits = tf.constant(np.random.default_rng(0).normal(size=(5, 2, 4)), tf.float32)
    loss = tf.nn.ctc_loss_v2([[1, 2], [0, 0]], logits, [2, 0], [5, 4])
    results = [loss, tf.gradients(loss, logits)[0]]
    expected, exported = tf.Session().run(results), tf.get_default_graph().as_graph_def()
    with tf.Graph().as_default():
        imported = tf.import_graph_def(exported, return_elements=[t.name for t in results])
        for ours, theirs in zip(tf.Session().run(imported), expected, strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-6)
