"""The repaired `np.load`. NumPy's own unpickling is the oracle for what it reads."""

import argparse
import collections
import datetime
import fractions
import io
import os
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from headrace.legacy.repairs.loading import load

GRID = np.arange(24.0).reshape(2, 3, 4)
PLAIN = {
    "arrays": [GRID, GRID.T, GRID.transpose(1, 0, 2), GRID[::2], np.array([[1], None], object)],
    "kinds": [GRID[0].view(np.matrix), np.ma.array([1, 2], mask=[0, 1]), np.rec.array([(1, "a")])],
    "records": np.array([(1, [2])], [("a", ">i2"), ("b", object)]),
    "scalars": [np.float32(1), np.bool_(True), np.str_(""), np.bytes_(b"a"), np.datetime64("NaT")],
    "types": [np.dtype("f2"), np.float32, int],
    "builtins": ({1}, frozenset(), 1j, b"\xff", b"", bytearray(1), range(2), slice(1), None),
    "containers": [
        collections.OrderedDict(a=1),
        collections.defaultdict(list, a=[1]),
        collections.Counter("aab"),
        collections.deque([1], 2),
        argparse.Namespace(rate=0.1),
        datetime.datetime(2017, 1, 2, tzinfo=datetime.UTC),
    ],
}
# {"w": np.float32([1.5, -2])}, as Python 2.7 and NumPy 1.16.6 pickled it.
FROM_PYTHON_2 = (
    b"\x80\x02}q\x00U\x01wq\x01cnumpy.core.multiarray\n_reconstruct\nq\x02cnumpy\nndarray\nq\x03K"
    b"\x00\x85q\x04U\x01bq\x05\x87q\x06Rq\x07(K\x01K\x02\x85q\x08cnumpy\ndtype\nq\tU\x02f4q\nK\x00K"
    b"\x01\x87q\x0bRq\x0c(K\x03U\x01<q\rNNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tq\x0eb\x89U\x08"
    b"\x00\x00\xc0?\x00\x00\x00\xc0q\x0ftq\x10bs."
)


class Calls:
    def __init__(self, *reduced):
        self.reduced = reduced

    def __reduce__(self):
        return self.reduced


def saved(save, value):
    file = io.BytesIO()
    save(file, value)
    return io.BytesIO(file.getvalue())


FORMATS = {
    "npy": (np.save, lambda loaded: loaded.item()),
    "npz": (np.savez, lambda loaded: loaded["arr_0"].item()),
    "npz attribute": (np.savez_compressed, lambda loaded: loaded.f.arr_0.item()),
    "npz items": (np.savez, lambda loaded: dict(loaded.items())["arr_0"].item()),
    **{
        f"protocol {number}": (lambda f, x, n=number: pickle.dump(x, f, n), lambda loaded: loaded)
        for number in range(pickle.HIGHEST_PROTOCOL + 1)
    },
}
every_format = pytest.mark.parametrize(("save", "pick"), FORMATS.values(), ids=FORMATS)


@every_format
def test_arrays_and_plain_containers_load(save, pick, tmp_path):
    (tmp_path / "file").write_bytes(saved(save, PLAIN).read())
    assert repr(pick(load(tmp_path / "file"))) == repr(PLAIN)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(arrays.arrays(arrays.nested_dtypes(), arrays.array_shapes(min_side=0)), st.integers(2, 5))
def test_any_dtype_loads(array, protocol):
    data = pickle.dumps([array, array.copy()], protocol)
    for loaded, expected in zip(load(io.BytesIO(data)), pickle.loads(data), strict=True):
        assert (loaded.dtype, repr(loaded)) == (expected.dtype, repr(expected))
        assert loaded.flags.writeable


@every_format
def test_only_the_call_can_allow_code(save, pick, tmp_path):
    value = {"weights": Calls(os.mkdir, (str(tmp_path / "made"),))}
    with pytest.raises(ValueError, match=r"\.mkdir.*allow_pickle=True"):
        pick(load(saved(save, value), encoding="latin1"))
    assert not (tmp_path / "made").exists()
    third = {"third": fractions.Fraction(1, 3)}
    assert pick(load(saved(save, third), allow_pickle=True)) == third
    assert pick(load(saved(save, third), None, True)) == third
    with pytest.raises(ValueError, match="allow_pickle"):
        pick(load(saved(save, {}), None, False))


@pytest.mark.parametrize(
    "value",
    [
        Calls(np.load, ("other.npy", None, True)),
        Calls(getattr, (int, "__class__")),
        Calls(np.ndarray, ((1,), np.dtype(object), bytes(8))),
        Calls(list, (), {"state": 1}),
        Calls(*np.empty(0).__reduce__()[:2], (1, (9,), np.dtype(object), False, [1])),
        Calls(
            *np.empty(0).__reduce__()[:2],
            (1, (1,), Calls(np.dtype, ("O8",), np.dtype("u8").__reduce__()[2]), False, b"\0"),
        ),
    ],
    ids=["load", "getattr", "bytes as objects", "state", "too few objects", "a dtype's flags"],
)
def test_numpys_own_names_are_no_way_round(value):
    with pytest.raises((ValueError, pickle.UnpicklingError)):
        load(io.BytesIO(pickle.dumps(value)))


@pytest.mark.parametrize(
    ("options", "key"),
    [({}, "w"), ({"encoding": "bytes"}, b"w"), ({"allow_pickle": True}, "w")],
)
def test_what_python_2_pickled_loads(options, key):
    assert load(io.BytesIO(FROM_PYTHON_2), **options)[key].tolist() == [1.5, -2]


def test_arrays_that_follow_one_another_in_a_file_load_in_turn():
    file = io.BytesIO(saved(np.save, {"a": 1}).read() + saved(np.save, {"b": 2}).read())
    assert (load(file).item(), load(file).item()) == ({"a": 1}, {"b": 2})
