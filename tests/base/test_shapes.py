import itertools
import pickle

import numpy as np
import pytest

from headrace.base.shapes import Dimension, TensorShape


def test_dimension_arithmetic():
    seven = Dimension(7)
    results = [seven + 1, 9 - seven, 2 * seven, seven // 2, 15 % seven, Dimension(None) * 0]
    assert [result.value for result in results] == [8, 2, 14, 3, 1, None]
    assert [0] * Dimension(2) == [0, 0]
    assert np.zeros(TensorShape([2, 3])).shape == (2, 3)


def test_an_unknown_dimension_compares_as_none():
    unknown = Dimension(None)
    assert [unknown == 1, unknown != 1, unknown < 1, Dimension(1) >= unknown] == [None] * 4
    assert [Dimension(3) == 3.0, Dimension(3) == -1, Dimension(3) > 2] == [True, False, True]


def test_text():
    shapes = [TensorShape(dims) for dims in (None, [], [2], [None, 28])]
    assert [str(shape) for shape in shapes] == ["<unknown>", "()", "(2,)", "(?, 28)"]
    assert repr(shapes[3]) == "TensorShape([Dimension(None), Dimension(28)])"


def test_equality():
    partial = TensorShape([None])
    assert partial == partial
    assert partial != TensorShape([None])
    assert TensorShape([1, 2]) == [1, 2]
    assert TensorShape(None) == TensorShape(None)


def test_slices_and_concatenation():
    unknown = TensorShape(None)
    assert [str(unknown[1:3]), str(unknown[1:]), str(unknown[5])] == ["(?, ?)", "<unknown>", "?"]
    assert (TensorShape([1, 2, 3])[::-1] + TensorShape(4)).as_list() == [3, 2, 1, 4]
    assert pickle.loads(pickle.dumps(TensorShape([None, 2]))).as_list() == [None, 2]


def test_merging_and_relaxing_agree_with_the_shapes_that_each_admits():
    partial = [None, *(d for n in range(3) for d in itertools.product([None, 1, 2], repeat=n))]
    concrete = [d for n in range(3) for d in itertools.product([1, 2, 3], repeat=n)]

    def admits(shape):
        return {dims for dims in concrete if shape.is_compatible_with(dims)}

    for a, b in itertools.product(map(TensorShape, partial), repeat=2):
        both = admits(a) & admits(b)
        assert a.is_compatible_with(b) == bool(both)
        assert admits(a.most_specific_compatible_shape(b)) >= admits(a) | admits(b)
        if both:
            assert admits(a.merge_with(b)) == both


@pytest.mark.parametrize(
    ("action", "error", "words"),
    [
        (lambda: Dimension(-1), ValueError, "must be >= 0"),
        (lambda: Dimension(2.5), ValueError, "Ambiguous dimension"),
        (lambda: Dimension(4) / 2, TypeError, "use // instead"),
        (lambda: int(Dimension(None)), TypeError, "returned non-int"),
        (lambda: len(TensorShape(None)), ValueError, "unknown rank"),
        (lambda: TensorShape(None).as_list(), ValueError, "not defined on an unknown"),
        (lambda: TensorShape(None) != [1], ValueError, "inequality"),
        (lambda: TensorShape([1]).merge_with([2]), ValueError, "are not compatible"),
        (lambda: TensorShape([1]).with_rank(2), ValueError, "must have rank 2"),
        (lambda: TensorShape([1])[3], IndexError, "out of range"),
    ],
)
def test_errors(action, error, words):
    with pytest.raises(error, match=words):
        action()
