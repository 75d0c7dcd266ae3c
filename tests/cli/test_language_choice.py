"""Which Python a program is taken to be written for."""

import sys

import pytest

from headrace.legacy.python2.choice import ConflictError, Program

OLD = "print 1"
MAIN = "\nif __name__ == '__main__':\n    "


@pytest.fixture
def decide(write, tmp_path, monkeypatch):
    """Takes the text of `main.py` and of the other modules, where `a__b` is `a/b.py`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path_importer_cache", {})

    def run(main, words=("main.py",), **modules):
        for name, text in {"main": main, **modules}.items():
            write(name.replace("__", "/").replace("init", "__init__") + ".py", text)
        return str(Program.named_by(list(words)).why_python2())

    return run


@pytest.mark.parametrize(
    ("main", "modules", "reason"),
    [
        ("\nprint 'a'", {}, "main.py:2 has Python 2's syntax"),
        ("print('%d') % 1", {}, "has a print statement"),
        ("print >>log, 1", {}, "has a print statement"),
        ("import cPickle", {}, "imports cPickle"),
        ("from itertools import izip", {}, "itertools.izip"),
        ("import sys\nreload(sys)", {}, "uses reload"),
        ("#!/usr/bin/env python2\nx = 1", {}, "asks for python2"),
        ("#! /usr/bin/env -S A=b python2.7 -u\nx = 1", {}, "asks for python2"),
        ("from a import b", {"a": "import c", "c": OLD}, "c.py"),
        ("import a", {"a": "\nxrange(1)"}, "a.py:2 uses xrange"),
        ("from p import a", {"p__init": "", "p__a": "from .b import c", "p__b": OLD}, "p/b.py"),
        ("import p.a", {"p__init": "", "p__a": "import b", "p__b": ""}, "neighbour b"),
        ("__import__('a')", {"a": OLD}, "a.py"),
        ("import sys\nsys.path.append('lib')\nimport a", {"lib__a": OLD}, "lib/a.py"),
        (
            "import paths, a",
            {
                "paths": "import os.path as osp, sys\ndef add(p):\n if p not in sys.path:\n"
                "  sys.path.insert(0, p)\nadd(osp.join(osp.dirname(__file__), 'lib'))",
                "lib__a": OLD,
            },
            "lib/a.py",
        ),
        ("# six PY2 sys.version pandas\n'future.x'\nd = {}\nd.iteritems()", {}, "iteritems()"),
        ("from numpy import *\nxrange(1)", {}, "uses xrange"),
        ("def main():\n import a" + MAIN + "main()", {"a": OLD}, "a.py"),
        ("import tensorflow as tf\ndef main(_): xrange(1)" + MAIN + "tf.app.run()", {}, "xrange"),
        ("import a\na.M().fit()", {"a": "class M:\n def fit(s): s.f()\n def f(s): xrange"}, "a.py"),
        ("def f(): xrange\nif x: f()\nelif y: unicode\nelse: raise ValueError", {}, "xrange"),
        ("import sys\nif x: sys.exit('usage')\nxrange(1)", {}, "xrange"),
        ("try:\n while True: xrange(1)\nexcept KeyboardInterrupt: pass", {}, "xrange"),
        (
            "import tensorflow as tf\ndef f(x):\n y = map(int, x)\n with tf.name_scope('a'): len(y)"
            "\ntf.estimator.Estimator(model_fn=f)",
            {},
            "map() as a list",
        ),
    ],
)
def test_what_python_3_is_sure_to_fail_on_is_python_2(decide, main, modules, reason):
    assert reason in decide(main, **modules)


@pytest.mark.parametrize(
    ("main", "modules"),
    [
        ("x = 1", {"a": OLD, "b": OLD}),
        ("# python2: xrange(1)\n'''print 1; import cPickle'''", {}),
        ("#!/opt/python2/bin/python\nx = 1", {}),
        ("#!/usr/bin/env python # was python2\nx = 1", {}),
        ("import a", {"a": "#!/usr/bin/python2\nx = 1"}),
        ("def unused():\n import a, cPickle\n print >>log, xrange(1)", {"a": OLD}),
        ("def items():\n yield xrange(1)\nitems()\nlambda: unicode", {}),
        ("def f(): xrange(1)\nregister(f)", {}),
        ("def f(): xrange(1)\ndef f(): pass\nf()", {}),
        ("class A:\n def f(s): s.g()\n def g(s): xrange\nclass B(A):\n def g(s): 0\nB().f()", {}),
        ("import a", {"a": "def main(): xrange(1)" + MAIN + "main()"}),
        ("try:\n import cPickle, a\n unicode\nexcept Exception: pass", {"a": OLD}),
        ("import contextlib\nwith contextlib.suppress(NameError): unicode", {}),
        ("import sys\nif sys.version_info[0] < 3:\n import a\n unicode", {"a": OLD}),
        ("if False: xrange\nx = unicode if OLD else str\nOLD and unichr", {}),
        ("for x in y: xrange\nwhile x: xrange\n[unicode(x) for x in y]", {}),
        ("def f():\n if NEW: return\n xrange\nf()", {}),
        ("import sys\ndef f():\n if x: sys.exit(0)\nf()\nxrange(1)", {}),
        ("from six.moves import xrange\nxrange(1)", {}),
        ("from past.builtins import *\nxrange(1)", {}),
        ("from a import *\nxrange(1)", {"a": "if NEW: xrange = range"}),
        ("import a\nxrange(1)", {"a": "import builtins\nbuiltins.xrange = range"}),
        ("def f():\n global xrange\n xrange = range\nrun(f)\nxrange(1)", {}),
        ("exec('xrange = range')\nxrange(1)", {}),
        ("import a\na.frame.iteritems()\na.file.has_key(1)", {"a": ""}),
        ("import Queue, time", {"Queue": "", "time": OLD}),
        ("import a", {"a__init": "", "a": OLD}),
        ("import sys\nsys.path.insert(0, where())\nimport a", {"a": OLD}),
        ("y = zip(x)\ny = list(y)\ny[0]", {}),
        ("def broken(:", {}),
        ("x.cuda(async=True)", {}),
        ("def f(): f()\nf()\nx = " + "+".join("x" * 900), {}),
    ],
)
def test_what_may_run_on_python_3_is_python_3(decide, main, modules):
    assert decide(main, **modules) == "None"


@pytest.mark.parametrize(
    ("main", "modules"),
    [
        ("#!/usr/bin/python3\nprint 1", {}),
        ("#!/usr/bin/env python3.6\nimport a", {"a": OLD}),
        ("#!/usr/bin/python2\nx = 9_000", {}),
        ("#!/usr/bin/python2\nimport a", {"a": "f(*x, 1)"}),
        ("#!/usr/bin/python2\nimport urllib.request", {}),
        ("import a\nprint(1, end='')", {"a": OLD}),
        ("import a\nprint 1", {"a": "f'{x}'"}),
    ],
)
def test_a_conflict_is_not_decided(decide, main, modules):
    with pytest.raises(ConflictError, match=r"--python2.*--python3"):
        decide(main, **modules)


def test_a_module_is_decided_with_its_packages(decide):
    assert "p/b.py" in decide("", ["-m", "p.a"], p__init="", p__a="from . import b", p__b=OLD)
    assert "q/__init__.py" in decide("", ["-m", "q.a"], q__init=OLD, q__a="")


def test_the_options_settle_it(headrace, write):
    write("both.py", "print(7 / 2)")
    write("old.py", "print 7 / 2")
    write("mixed.py", "import old\nprint(f'{7 / 2}')")
    assert headrace("run", "--python2", "both.py") == (0, "3\n", "")
    assert headrace("run", "-m", "old")[:2] == (0, "3\n")
    assert "SyntaxError" in headrace("run", "--python3", "old.py")[2]
    assert "not both" in headrace("run", "--python2", "--python3", "old.py")[2]
    assert headrace("run", "--python2", "mixed.py") == (0, "3\n3.5\n", "")
    for command in ("run", "launch"):
        status, output, errors = headrace(command, "mixed.py")
        assert (status, output) == (2, "") and errors.count("--python2") == 1
        assert "old.py:1 has Python 2's syntax, but mixed.py:2 needs Python 3" in errors


@pytest.mark.parametrize("line", ["import old", "xrange(1)", "len(map(int, []))"])
def test_python_2_that_is_reached_after_all_fails_and_names_the_flags(headrace, write, line):
    write("old.py", OLD)
    guarded = "try:\n import old\nexcept SyntaxError: print(7 / 2)"
    write("main.py", f"import sys\n{guarded}\nif sys.argv[1:]: {line}")
    status, output, errors = headrace("run", "main.py", "now")
    assert (status, output) == (1, "3.5\n") and "give --python2" in errors.splitlines()[-1]


CHILDREN = """
    import multiprocessing, subprocess, sys
    def half(n): return n / 2
    if __name__ == "__main__":
        pool = multiprocessing.get_context("spawn").Pool(1)
        print(pool.map(half, [7])[0])
        pool.terminate()
        sys.stdout.flush()
        for child in "old.py -x", "-m old", "asks2.py", "asks3.py", "both.py", "-m both":
            subprocess.check_call([sys.executable] + child.split())
"""


@pytest.mark.parametrize(
    ("options", "first_line", "printed"),
    [
        ([], "", "3.5 3-x 3 3.5 3.5 3.5 3.5"),
        ([], "#!/usr/bin/python2", "3 3-x 3 3 3.5 3.5 3.5"),
        (["--python2"], "", "3 3-x 3 3 3.5 3 3"),
    ],
)
def test_a_child_script_is_decided_by_itself(headrace, write, options, first_line, printed):
    write("old.py", "import sys\nprint str(7 / 2) + ''.join(sys.argv[1:])")
    write("both.py", "print(7 / 2)")
    for version in "23":
        write(f"asks{version}.py", f"#!/usr/bin/python{version}\nprint(7 / 2)")
    write("main.py", f"    {first_line}{CHILDREN}")
    status, output, errors = headrace("run", *options, "main.py")
    assert (status, output.split()) == (0, printed.split()), errors
