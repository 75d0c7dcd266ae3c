"""The libraries of TensorFlow 1's time. Values are those of NumPy 1.16.2 and SciPy 1.1.0."""

import pytest

OLD_PROGRAM = """
import base64, collections, fractions, imp, inspect, io, random, threading, time, unittest
import numpy as np
import scipy.misc, scipy.ndimage
from distutils.spawn import find_executable
from distutils.version import LooseVersion, StrictVersion
from scipy.sparse.linalg.eigen.arpack import eigsh

rows = [[1], [2, 3]]
assert np.array(rows).tolist() == np.asarray(rows).tolist() == rows and np.shape(rows) == (2,)
assert np.array([[[1], [2]], [[3], [4, 5]]]).shape == (2, 2)
assert len(np.random.permutation(rows)) == 2 and np.concatenate([rows, rows]).shape == (4,)
assert np.array([200], np.int8) == -56 and np.array([1], copy=False) == 1
assert np.reshape([1, 2], newshape=(2, 1)).shape == (2, 1) and len(np.linspace(0, 1, 3.0)) == 3
assert np.stack(x for x in [[1], [2]]).shape == (2, 1) and np.sum(x for x in [1, 2]) == 3
assert np.fromstring(np.uint8([1, 2]).tostring(), np.uint8).tolist() == [1, 2]
assert np.in1d([[1, 2]], [2]).tolist() == [False, True] and np.arange(3).ptp() == 2
assert np.cast["float32"](1).dtype == np.float32 and np.asfarray([1]).dtype == float
assert int(np.array([2.5])) == 2 and "%.1f" % np.ones((1, 1)) == "1.0"
unittest.TestCase().assertRaises(TypeError, lambda: float(np.ones(2)))
pixel = np.uint8(200)
assert (sum(np.uint8([200, 200])), pixel * 256, 1 - pixel, pixel**2) == (400, 51200, -199, 40000)
assert (pixel * np.ones(1, "u1")).dtype == (pixel - pixel).dtype == np.uint8 and pixel * 0.5 == 100
assert [0] * np.uint8(2) == np.uint8(2) * [0] == [0, 0] and pixel + np.int8(1) == 201
np.set_printoptions(threshold=np.nan)
assert str([np.int32(1), np.float32(0.5)]) == "[1, 0.5]"
for save, pick in [(np.save, lambda x: x), (np.savez, lambda x: x["arr_0"])]:
    file = io.BytesIO()
    save(file, rows)
    file.seek(0)
    assert pick(np.load(file)).tolist() == rows
for still_wrong in (lambda: np.array(rows, float), lambda: np.reshape([1], [2])):
    unittest.TestCase().assertRaises(ValueError, still_wrong)

ramp = np.arange(6.0).reshape(2, 3)
assert scipy.misc.bytescale(ramp).tolist() == [[0, 51, 102], [153, 204, 255]]
assert scipy.misc.imresize(ramp, (1, 2)).tolist() == [[96, 160]]
assert scipy.misc.imresize(ramp, 200).shape == scipy.misc.imresize(ramp, 2.0).shape == (4, 6)
assert scipy.misc.imrotate(ramp, 180, "nearest")[0].tolist() == [255, 204, 153]
assert np.array(scipy.misc.toimage(np.ones((3, 2, 5)), cmin=0, cmax=2)).shape == (2, 5, 3)
scipy.misc.imsave("ramp.png", np.dstack([ramp, ramp, 5 - ramp]))
assert scipy.misc.imread("ramp.png")[0, 1].tolist() == [51, 51, 204]
assert scipy.ndimage.imread("ramp.png", flatten=True).dtype == np.float32
assert scipy.misc.imread("ramp.png", mode="L").shape == (2, 3) and scipy.misc.comb(4, 2) == 6

assert isinstance([], collections.Iterable) and time.clock() > 0 and fractions.gcd(4, 6) == 2
assert inspect.getargspec(lambda a, **k: 0).keywords == "k" and base64.encodestring(b"a")
assert random.sample({1}, 1) == [1] and random.randint(1.0, 1.0) == 1
assert threading.current_thread().isAlive() and not find_executable("no such program")
assert LooseVersion("1.9") < LooseVersion("1.15.5") and StrictVersion("1.0a1") < "1.0.0"
assert imp.load_source("loaded", "helper.py").VALUE == 3
assert imp.load_module("found", *imp.find_module("helper", ["."])).VALUE == 3
unittest.TestCase().assertRaises(AssertionError, unittest.TestCase().assertEquals, 1, 2)
"""


def test_an_old_program_runs(headrace, write):
    write("old.py", OLD_PROGRAM)
    write("helper.py", "import numpy\nVALUE = int(numpy.full(1, 3))")
    status, _, errors = headrace("run", "old.py")
    assert status == 0, errors


ONE_NUMBER = """
import math as m, multiprocessing, subprocess, sys, xml.etree.ElementTree as ET
import numpy as np
from math import log as ln
from numpy import sqrt

def check():
    one, pixels = np.array([4.0]), np.uint8([200, 200])
    assert (float(one), np.int(one), m.sqrt(one), ln(one, 2)) == (4.0, 4, 2.0, 2.0)
    assert list(map(float, np.ones((2, 1)))) == [1.0, 1.0] and len(np.arange(one)) == 4
    assert sqrt(one).shape == (one % one).shape == (1,) and m.fsum(one) == 4
    form = "%.1f %d %s"
    assert form % (one, one, one) == "4.0 4 [4.]" and "%(a)g" % {"a": one} == form[:0] + "4"
    table, kept = np.zeros((2, 2)), [None]
    table[0][0] = one
    table[0, 0] += one
    kept[0] = one
    assert table[0, 0] == 8 and kept[0] is one
    totals, pixel, two = {"all": 0}, pixels[0], 2
    for each in pixels:
        totals["all"] += each
    pixel *= 2
    assert totals["all"] == pixel == pixels[0] * len(pixels) == two * pixels[0] == 400
    total, index = 0, 1
    for index in range(2):
        total += pixels[index]
    assert total == sum([index * 2 for index in pixels]) // 2 == (lambda two: two + 200)(pixels[0])
    assert len(list(two for two in pixels if two * 2 > 255)) + two == 4
    assert sum(each for each in pixels) == 400 and pow(pixels[0], two) == 40000
    assert (pixels * two).dtype == (pixels[0] // pixels[1]).dtype == np.uint8
    assert pixels.tostring() == b"\\xc8\\xc8" and ET.tostring(ET.Element("a")) == b"<a />"
    assert len(ET.fromstring("<a><b/></a>").getchildren()) == 1
    return "checked"
"""
EVERYWHERE = """
if __name__ == "__main__":
    import module
    print(check(), module.check())
    if len(sys.argv) == 1:
        print(multiprocessing.get_context("spawn").Pool(1).apply(check))
        sys.stdout.flush()
        subprocess.check_call([sys.executable, __file__, "child"])
"""


@pytest.mark.parametrize("options", [[], ["--python2"], ["--python3"]], ids=str)
def test_single_numbers_are_as_before_in_scripts_modules_and_children(headrace, write, options):
    write("module.py", ONE_NUMBER)
    write("a.script", "from __future__ import print_function" + ONE_NUMBER + EVERYWHERE)
    status, output, errors = headrace("run", *options, "a.script")
    assert (status, output.split()) == (0, ["checked"] * 5), errors


def test_arithmetic_on_plain_numbers_calls_no_repair(headrace, write):
    program = """
        import sys
        def work(scale, table):
            total = 0
            for index in range(3):
                total += index * scale + len(table)
                table[index] = float(total) - 1
        calls = []
        sys.setprofile(lambda frame, event, _: event == "call" and calls.append(frame.f_code))
        work(0.5, {})
        sys.setprofile(None)
        print(*(code.co_name for code in calls))
    """
    write("plain.py", program)
    assert headrace("run", "plain.py")[1] == "work\n"


def test_repaired_and_plain_bytecode_are_kept_apart(python, headrace, write, tmp_path):
    write("module.py", "import numpy\nprint(numpy.uint8(200) * 2)")
    for _ in range(2):
        assert python("-c", "import module", PYTHONDONTWRITEBYTECODE="")[1] == "144\n"
        assert headrace("run", "-m", "module", PYTHONDONTWRITEBYTECODE="")[1] == "400\n"
    assert len(list(tmp_path.glob("__pycache__/*"))) == 2


def test_rewritten_code_fails_and_warns_as_written(python, headrace, write):
    program = """
        import numpy as np
        def noisy(value):
            print(value)
            return value
        counts = {1: 0}
        counts[noisy(1)] += noisy(2) * noisy(3)
        noisy(np.float32(3e38)) * noisy(np.float32(2))
        print(counts, noisy(1) + noisy("a"))
    """
    write("wrong.py", program)
    write("long.py", "x = 1\nprint(" + " + ".join("x" * 900) + ")")
    for script in ("wrong.py", "long.py"):
        assert headrace("run", script) == python(script)


def test_each_repair_is_reported_once_and_one_flag_turns_them_off(headrace, write):
    write("old.py", "import numpy as np\nfor _ in 'ab':\n    np.float, np.array([[], [1]])")
    first, second = headrace("run", "old.py")[2].splitlines()
    assert "old.py:3: repaired numpy.float" in first and "--no-repairs" in first
    assert "old.py:3: repaired numpy.array" in second
    assert "no attribute 'float'" in headrace("run", "--no-repairs", "old.py")[2]


@pytest.mark.parametrize("folder", ["site-packages", "target"])
def test_installed_packages_see_the_libraries_as_they_are(headrace, write, folder):
    library = """
        import collections, numpy
        SEEN = hasattr(numpy, "float"), hasattr(collections, "Mapping")
        SEEN += (hasattr(numpy.ones(1), "itemset"),)
    """
    write(f"{folder}/library.py", library)
    write("target/library-1.0.dist-info/RECORD", "")
    program = (
        "import numpy; numpy.float, numpy.ones(1).itemset; import library; print(library.SEEN)"
    )
    output = headrace("run", "-c", program, PYTHONPATH=folder)[1]
    assert output == "(False, False, False)\n"


def test_patches_reach_the_real_module_and_loading_may_be_forbidden(headrace):
    program = """
import sys, time, numpy as np
from unittest import mock
with mock.patch.object(time, "time", lambda: 7):
    assert time.time() == sys.modules["time"].time() == 7
np.save("objects", [{}])
old = np.load
np.load = lambda name: old(name, allow_pickle=False)
np.load("objects.npy")
"""
    assert "ValueError: Object arrays cannot be loaded" in headrace("run", "-c", program)[2]


def test_tensors_make_an_array_of_objects(headrace):
    program = """
import numpy as np, tensorflow as tf
pair = [tf.ones([2]), tf.ones([2])]
assert np.array(pair).shape == (2,) and np.asarray((pair[0], slice(None)))[0] is pair[0]
assert np.sum(pair).op.inputs[0] is pair[0]
np.array(pair[0])
"""
    assert "NotImplementedError: Cannot convert a symbolic" in headrace("run", "-c", program)[2]
