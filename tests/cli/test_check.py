import json
import sys

import pytest
from typer.testing import CliRunner

from headrace.cli.commands import app


@pytest.fixture
def check(tmp_path, monkeypatch):
    """Runs the command in this process, and takes away the alias that it installs."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    yield lambda *arguments: CliRunner().invoke(app, ["check", *arguments])
    for name in [name for name in sys.modules if name.partition(".")[0] == "tensorflow"]:
        del sys.modules[name]


def rows(result, *fields):
    return [tuple(row[field] for field in fields) for row in json.loads(result.stdout)["findings"]]


def test_it_reports_what_is_unsupported_and_what_is_repaired(check, write, tmp_path):
    program = """\
        import numpy as np, tensorflow as tf
        from tensorflow.python.ops import array_ops, no_such_ops
        from scipy.misc import imread, imshow
        open("ran", "w")
        nn = tf.nn
        def model(x, array_ops):
            array_ops.anything, tf.flags.FLAGS.anything
            return nn.rellu(tf.reduce_sum(x, axes=1), np.float)
        tf.concat(concat_dim=0, values=[]), tf.pack, tf.ConfigProto(allow_soft_placement=True)
        tf.mine = 1
        tf.mine.real
        try:
            tf.gone
        except AttributeError:
            np.ones(1).tostring()
    """
    write("src/train.py", program)
    write("src/old.py", "\nprint 'a'")
    write("src/.hidden/skipped.py", "(")
    result = check(".", "--json")
    assert rows(result, "path", "line", "kind", "name") == [
        ("src/old.py", 2, "python2", ""),
        ("src/train.py", 2, "unsupported", "tensorflow.python.ops.no_such_ops"),
        ("src/train.py", 3, "repaired", "scipy.misc.imread"),
        ("src/train.py", 3, "unsupported", "scipy.misc.imshow"),
        ("src/train.py", 8, "repaired", "numpy.float"),
        ("src/train.py", 8, "unsupported", "tensorflow.nn.rellu"),
        ("src/train.py", 8, "unsupported", "tensorflow.reduce_sum"),
        ("src/train.py", 13, "guarded", "tensorflow.gone"),
        ("src/train.py", 15, "repaired", "tostring"),
    ]
    text = check("src/train.py").stdout
    assert "Nearest names: tensorflow.nn.relu" in text and "'axes'. Nearest: axis" in text
    assert result.exit_code == 1 and not (tmp_path / "ran").exists()


def test_it_agrees_with_run_on_the_language(check, write):
    write("old.py", "print 1")
    write("user.py", "import old")
    write("mixed.py", "import old\nf'{old}'")
    write("unsure.py", "def unused():\n    xrange(1)")
    write("both.py", "try:\n    unicode\nexcept NameError:\n    pass")
    assert rows(check(".", "--json"), "path", "line", "kind") == [
        ("mixed.py", 2, "unsupported"),
        ("old.py", 1, "python2"),
        ("unsure.py", 2, "guarded"),
        ("user.py", 1, "python2"),
    ]


def test_a_notebook(check, tmp_path):
    cells = [
        ("markdown", "tf.nothing"),
        (
            "code",
            "%tensorflow_version 1.x\n!pip install a \\\n  b\nimport tensorflow as tf\ntf.abs?",
        ),
        ("code", "%%bash\nls ("),
        ("code", "%%time\nfiles = !ls\ntf.nothing"),
    ]
    notebook = {"cells": [{"cell_type": k, "source": s.splitlines(True)} for k, s in cells]}
    (tmp_path / "a.ipynb").write_text(json.dumps(notebook), "utf-8-sig")
    assert rows(check("a.ipynb", "--json"), "cell", "line", "kind") == [(4, 3, "unsupported")]


@pytest.mark.parametrize(
    ("name", "text", "status", "words"),
    [
        ("a.py", "import tensorflow as tf\ntf.abs", 0, "1 file: nothing to report"),
        ("a.py", "import time\nprint time.clock()", 0, "1 python2, 1 repaired"),
        ("a.py", "\ndef broken(:", 1, "a.py:2: unreadable"),
        ("a.py", "\0", 1, "unreadable"),
        ("a.ipynb", "[]", 1, "not a notebook"),
        ("a.txt", "", 2, "holds no .py"),
    ],
)
def test_the_status(check, write, name, text, status, words):
    write(name, text)
    result = check(".")
    assert result.exit_code == status and words in result.output
