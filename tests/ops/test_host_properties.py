"""Host ops that work on whole arrays, beside their definitions."""

import operator

import numpy as np
import pytest

from headrace import tf
from headrace.native import demand


def run(fetches, feeds=None):
    with tf.Session() as session:
        return session.run(fetches, feeds)


@pytest.mark.parametrize("dtype", ["i1", "i8", object])
@pytest.mark.parametrize("shape", [(7, 5), (2, 3, 9), (0, 4), (3, 0)])
def test_set_operations(shape, dtype):
    a, b = np.random.default_rng(1).integers(-4, 5, (2, *shape))
    a, b = (x.astype("S2" if dtype is object else dtype).astype(dtype) for x in (a, b))
    is_held = np.arange(b.size).reshape(shape) % 11 > 5
    sparse = tf.SparseTensor(np.argwhere(is_held), b[is_held], shape)
    for function, definition in [
        (tf.sets.union, operator.or_),
        (tf.sets.intersection, operator.and_),
        (tf.sets.difference, operator.sub),
        (lambda a, b: tf.sets.difference(a, b, False), lambda a, b: b - a),
    ]:
        found, sizes = run([result := function(a, sparse), tf.sets.size(result)])
        sets = {
            at: sorted(definition(set(a[at]), set(b[at][is_held[at]])))
            for at in np.ndindex(shape[:-1])
        }
        assert found.values.tolist() == [x for members in sets.values() for x in members]
        assert found.indices.tolist() == [[*at, n] for at in sets for n in range(len(sets[at]))]
        assert sizes.ravel().tolist() == list(map(len, sets.values()))
        assert found.dense_shape.tolist() == [*shape[:-1], sizes.max(initial=0)]


@pytest.mark.parametrize("dtype", ["f4", "i8", "f2", "u2", bool])
def test_serialised_rows_are_tensor_protos(dtype):
    dense = np.tril(np.arange(1, 1601).reshape(40, 40), -1).astype(dtype)
    indices = np.argwhere(dense)
    rows = tf.serialize_many_sparse(tf.SparseTensor(indices, dense[dense != 0], dense.shape))
    rows, again = run([rows, tf.deserialize_many_sparse(rows, dense.dtype)])
    protos = [tf.make_tensor_proto(row[row != 0]) for row in dense[1:]]
    assert rows[1:, 1].tolist() == [proto.SerializeToString() for proto in protos]
    np.testing.assert_equal(again, (indices, dense[dense != 0], dense.shape))


@pytest.mark.parametrize(("length", "step"), [(12, 8), (4, 10), (7, 3), (60, 20), (60, 70)])
def test_the_gradient_of_frames_goes_back_to_their_places(length, step):
    x = np.random.default_rng(2).integers(9, size=(2, 51, 3)).astype("f")
    fed = tf.placeholder(tf.float32, [None, None, 3])
    (gradient,) = tf.gradients(tf.nn.l2_loss(tf.signal.frame(fed, length, step, axis=1)), fed)
    places = np.arange(0, 52 - length, step)[:, None] + np.arange(length)
    uses = np.bincount(places.ravel(), minlength=51)
    np.testing.assert_equal(run(gradient, {fed: x}), x * uses[:, None])


@pytest.mark.parametrize(("length", "step"), [(12, 8), (6, 6), (4, 10), (7, 3), (60, 20)])
def test_frames_are_cut_and_added(length, step):
    x = np.random.default_rng(2).integers(9, size=(2, 51, 3))
    fed = tf.placeholder(x.dtype, [None, None, 3])
    expected = x[:, np.arange(0, 52 - length, step)[:, None] + np.arange(length)]
    np.testing.assert_equal(run(tf.signal.frame(fed, length, step, axis=1), {fed: x}), expected)
    frames = np.random.default_rng(3).integers(9, size=(2, 5, length))
    total = np.zeros((2, 4 * step + length), int)
    for number in range(5):
        total[:, number * step :][:, :length] += frames[:, number]
    np.testing.assert_equal(run(tf.signal.overlap_and_add(frames, step)), total)


@pytest.mark.parametrize("odd", [b"last", "last", np.bytes_(b"last"), bytearray(b"last")])
def test_many_fed_strings_become_bytes(odd, monkeypatch):
    monkeypatch.setattr(demand, "is_met", True)
    fed, words = tf.placeholder(tf.string), np.empty(700, object)
    words[:-1], words[-1] = [b"%d" % (n * n % 97) for n in range(699)], odd
    distinct, places = run(tf.unique(fed), {fed: words})
    assert distinct.tolist() == list(dict.fromkeys([*words[:-1], b"last"]))
    assert distinct[places].tolist() == [*words[:-1], b"last"] and type(distinct[-1]) is bytes
