import json
from pathlib import Path

import numpy as np
import pytest
from early import decoding

from headrace import tf
from headrace.lib.early import word2vec


@pytest.mark.parametrize("option", decoding.OPTIONS)
def test_decoder_functions_give_what_1_0_gave(option):
    expected_names, expected = json.loads(Path(decoding.RECORDING).read_text())[option]
    names, results = decoding.decode(tf, option)
    assert names == expected_names
    for result, wanted in zip(results, expected, strict=True):
        np.testing.assert_allclose(result, wanted, atol=1e-4, strict=True)


def test_skipgram_pairs_neighbours(tmp_path):
    (tmp_path / "text").write_text("a b a c\n" * 300 + "rare")
    outputs = word2vec.skipgram(tmp_path / "text", 500, window_size=1, subsample=0)
    with tf.Session() as session:
        words, counts, total, *_, examples, labels = session.run(outputs)
        assert (words.tolist(), counts.tolist()) == ([b"UNK", b"a", b"b", b"c"], [1, 600, 300, 300])
        assert set(zip(examples, labels, strict=True)) == {(1, 2), (2, 1), (1, 3), (3, 1)}
        for _ in range(4):
            session.run(outputs[-1])
        assert (total, session.run(outputs[3])) == (1201, 1)


def test_neg_train_pulls_the_label_and_pushes_the_rest(executor):
    w_in, w_out = tf.Variable([[1.0], [0.0]]), tf.Variable([[2.0], [0.0]])
    step = word2vec.neg_train(w_in, w_out, [0], [1], 0.5, [1, 0], 1)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        session.run(step)
        push = 0.5 / (1 + np.exp(-2))
        expected = [[[1 - 2 * push], [0]], [[2 - push], [0.25]]]
        np.testing.assert_allclose(session.run([w_in, w_out]), expected, rtol=1e-5)


def test_neg_train_takes_the_pairs_one_after_another(executor):
    w_in, w_out = tf.Variable([[1.0]]), tf.Variable([[0.0]])
    step = word2vec.neg_train(w_in, w_out, [0] * 50, [0] * 50, 0.5, [1], 1)
    word, label = 1.0, 0.0
    for _ in range(50):
        pull = 0.5 / (1 + np.exp(word * label))
        word, label = word + pull * label, label + pull * word
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        session.run(step)
        np.testing.assert_allclose(session.run([w_in, w_out]), [[[word]], [[label]]], rtol=1e-5)


def test_each_tower_gets_the_reduction():
    towers = []
    for index, value in enumerate([2.0, 3.0]):
        with tf.device(f"/cpu:{index}"):
            towers.append(tf.constant(value))
    nccl = tf.contrib.nccl
    results = [f(towers) for f in (nccl.all_sum, nccl.all_prod, nccl.all_min, nccl.all_max)]
    assert [copy.device for copy in results[0]] == [tower.device for tower in towers]
    session = tf.Session(config=tf.ConfigProto(device_count={"CPU": 2}))
    assert session.run(results) == [[5, 5], [6, 6], [2, 2], [3, 3]]
