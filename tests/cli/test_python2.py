"""Python 2 programs. Set PYTHON2 to a real 2.7 to check the recorded output against it too."""

import ast
import os
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headrace.legacy.python2.convert import compile_source

SOURCES = Path(__file__).with_name("python2")


@pytest.fixture
def language(tmp_path):
    """Lays out the program in `python2/`, and gives what Python 2.7.18 printed."""
    for source in SOURCES.rglob("*.py2"):
        copy = tmp_path / source.relative_to(SOURCES).with_suffix(".py")
        copy.parent.mkdir(exist_ok=True)
        copy.write_bytes(source.read_bytes())
    return (SOURCES / "language.out").read_text()


def test_it_prints_what_python_2_printed_and_touches_no_file(headrace, language, tmp_path):
    before = sorted(tmp_path.rglob("*"))
    status, output, errors = headrace("run", "language.py")
    assert (status, output) == (0, language), errors
    assert errors.count("\n") == 1 and "running as Python 2, since language.py" in errors
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.skipif("PYTHON2" not in os.environ, reason="needs a real Python 2.7")
def test_the_recording_is_python_2s(language, tmp_path):
    command = [os.environ["PYTHON2"], "language.py"]
    assert subprocess.check_output(command, cwd=tmp_path, text=True) == language


def test_a_traceback_shows_the_original_lines(headrace, write, tmp_path):
    write("main.py", "def f((a, b)):\n    print a, \\\n      b\n    raise KeyError, a\nf((1, 2))\n")
    status, _, errors = headrace("run", "--python2", "main.py")
    assert status == 1
    assert [line.strip() for line in errors.splitlines() if line.strip(" ^~")] == [
        "Traceback (most recent call last):",
        f'File "{tmp_path}/main.py", line 5, in <module>',
        "f((1, 2))",
        f'File "{tmp_path}/main.py", line 4, in f',
        "raise KeyError, a",
        "KeyError: 1",
    ]


def run(source, **names):
    exec(compile_source(source, "old.py"), names)
    return names


@pytest.mark.parametrize(
    "source",
    [
        b"if 1:\r\n\tx = '\xc3\xa9'\r\n        y = 0L",
        b"\xef\xbb\xbfx = u'\xc3\xa9'; y = 0L\n",
        b"# coding: latin-1\nx = u'\xe9'; y = 0L\n\x0c\n",
        b"# caf\xe9\rx = u'\xe9'; y = 0L",
    ],
)
def test_files_as_editors_save_them(source):
    assert run(source)["x"] == "é"


def test_arrays_tensors_and_dimensions_divide_as_they_did():
    import numpy as np

    from headrace import tf

    source = "q = a / 2, a / 2., [7, 7] / a, t / 2, t.shape[0] / 2; b = a; b /= 2; f[:1] /= 2"
    names = run(source, a=np.array([7, -7]), f=np.array([7.0, 7.0]), t=tf.constant([7, -7, 1]))
    *arrays, tensor, dimension = names["q"]
    assert [array.tolist() for array in arrays] == [[3, -4], [3.5, -3.5], [1, -1]]
    assert (names["a"].tolist(), names["f"].tolist(), dimension) == ([3, -4], [3.5, 7], 1)
    assert tf.Session().run(tensor).tolist() == [3, -4, 0]


DIVISIONS = """
from __future__ import division
import numpy as np
from numpy import divide
a = np.array([7, -7])
out = np.zeros(2)
np.divide(a, 2, out)
at = a.copy()
np.divide.at(at, [0], 2)
results = [
    divide(7, 2), np.divide(a, 2), np.divide([7], [2]), np.divide(a, 2.0), out, at,
    np.divide(a, 2, dtype=float), np.divide(a.astype(object), 2), np.divide.outer(a, [2]),
    np.divide.reduce([7, 2]), np.ma.divide(a, 2), np.true_divide(a, 2),
    np.array([b"a", b"b"]) == "a", np.array([b"a", b"b"], object) != "a",
]
print [np.asarray(result).tolist() for result in results]
"""


def test_numpy_divides_integers_as_it_did(headrace):
    """The values are those of NumPy 1.16.6 on Python 2.7."""
    assert ast.literal_eval(headrace("run", "-c", DIVISIONS)[1]) == [
        3, [3, -4], [3], [3.5, -3.5], [3, -4], [3, -7], [3.5, -3.5], [3, -4], [[3], [-4]], 3,
        [3, -4], [3.5, -3.5], [True, False], [False, True],
    ]  # fmt: skip


def test_a_set_of_strings_has_one_order_in_every_run(headrace, monkeypatch):
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    first, second = (headrace("run", "-c", "print list(set('abcdefghijkl'))")[1] for _ in "12")
    assert first == second != ""


def test_a_str_fills_a_bytes_list():
    from headrace import tf

    assert run("x = tf.train.BytesList(value=['a', b'b'])", tf=tf)["x"].value == [b"a", b"b"]


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.integers(-(10**9), 10**9))
def test_halves_round_away_from_zero(whole):
    away = whole + 1 if whole >= 0 else whole
    assert run("x = round(n + 0.5)", n=whole)["x"] == away


def test_it_reads_the_arrays_that_python_2_pickled(headrace, tmp_path):
    pickled = (
        b"cnumpy.core.multiarray\n_reconstruct\n(cnumpy\nndarray\n(I0\ntS'b'\ntR(I1\n(I1\nt"
        b"cnumpy\ndtype\n(S'u1'\nI0\nI1\ntR(I3\nS'|'\nNNNI-1\nI-1\nI0\ntbI00\nS'\\xff'\ntb."
    )
    (tmp_path / "old.pkl").write_bytes(pickled)
    program = "from six.moves import cPickle; print cPickle.load(open('old.pkl', 'rb'))"
    assert headrace("run", "--python2", "-c", program)[:2] == (0, "[255]\n")
