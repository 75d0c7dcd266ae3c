"""The oracle fails when it should: each wrong function is judged by a right one's recording."""

import dataclasses

import pytest
from oracle import cases, recordings
from oracle.compare import check

from headrace import tf


def judge(name, function):
    case = dataclasses.replace(cases.load("basics")[name], function=function)
    check(tf, case, recordings.read("basics")[name])


def add_claiming_a_size(tf, x, y):
    total = tf.add(x, y)
    total.set_shape([2, 3] if x.shape.is_fully_defined() else [5, 3])
    return total


def add_of_known_rank(tf, x, y):
    x.shape.as_list()
    return tf.add(x, y)


def linear_in_place_of_quadratic(tf, x, y):
    fixed = tf.stop_gradient(x)
    return (2 * x - fixed) * y * fixed


def updates_twice_as_large(tf, x):
    total = tf.Variable([0.0, 0.0, 0.0])
    return tf.assign_add(total, 2 * x).op, total


FAULTS = [
    ("add", lambda tf, x, y: tf.add(x, y + 0.001), "out value"),
    ("add", lambda tf, x, y: tf.cast(x + y, tf.float64), "out dtype: float64"),
    ("add", lambda tf, x, y: tf.add(x, y, name="sum"), "out name: sum:0"),
    ("add", lambda tf, x, y: tf.reshape(x + y, [6]), r"out value: float32\[6\]"),
    ("add", lambda tf, x, y: [x + y], "out kind: absent"),
    ("add", lambda tf, x, y: tf.placeholder_with_default(x + y, None), "out static shape"),
    ("add", add_claiming_a_size, r"\[5, 3\], but the value has shape \[2, 3\]"),
    ("add", add_of_known_rank, "does not build with 'rank' inputs"),
    ("add", lambda tf, x, y: tf.add(2 * x - tf.stop_gradient(x), y), r"grad1\(x0:0\) value"),
    ("add", lambda tf, x, y: tf.add(x, tf.stop_gradient(y)), r"grad1\(x1:0\) kind: None"),
    ("multiply", linear_in_place_of_quadratic, r"grad2\(x0:0\)"),
    ("gradient/slices", lambda tf, x, i: tf.gather(x * 1, i), "TensorFlow has IndexedSlices"),
    ("gradient/missing", lambda tf, x: x, "TensorFlow has missing"),
    ("log/not_finite", lambda tf, x: tf.log(tf.abs(x)), r"TensorFlow has \[nan\]"),
    ("strings", lambda tf, x, y: [tf.identity(x), tf.constant("b")], r"out\[1\] value"),
    ("updates", updates_twice_as_large, "in run 3 value"),
    ("own_session", lambda tf: {"one": 1}, "out keys"),
    ("error/build", lambda tf, x, y: x, "expected to raise"),
    ("error/build", lambda tf, x, y: x + tf.cast(x, tf.int32), "error: TypeError"),
    ("error/run", lambda tf, x, i: x + tf.cast(x, tf.int32), "does not say"),
]


@pytest.mark.parametrize(("name", "function", "complaint"), FAULTS)
def test_a_fault_is_reported(name, function, complaint):
    with pytest.raises(AssertionError, match=complaint):
        judge(name, function)


def test_knowing_more_of_a_shape_than_tensorflow_passes():
    def add(tf, x, y):
        total = tf.add(x, y)
        total.set_shape([2, 3])
        return total

    judge("add", add)


def test_a_recording_goes_stale_with_the_code_but_not_its_layout(tmp_path, monkeypatch):
    source = (cases.CASES / "basics.py").read_text()
    monkeypatch.setattr(recordings, "CASES", tmp_path)
    (tmp_path / "basics.py").write_text(source.replace("floats(2, 3)", "floats(2,  # rows\n 3,)"))
    assert "add" in recordings.read("basics")
    (tmp_path / "basics.py").write_text(source.replace("floats(2, 3)", "floats(2, 4)"))
    with pytest.raises(LookupError, match=r"record\.py .* basics"):
        recordings.read("basics")
