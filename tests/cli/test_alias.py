import pytest


@pytest.fixture
def check(write, python):
    """Runs a self-checking program after `headrace.install()`."""

    def check_program(text):
        write("program.py", text)
        status, _, errors = python("-c", "import headrace; headrace.install(); import program")
        assert status == 0, errors

    return check_program


def test_every_form_of_import_gives_the_same_modules(check):
    check("""
        import importlib, importlib.util, pickle, sys

        assert importlib.util.find_spec("tensorflow") and "headrace.tf" not in sys.modules
        import tensorflow.compat.v1.io.gfile as deep
        import tensorflow.compat.v1 as v1
        import tensorflow.app.flags as flags
        import tensorflow
        from tensorflow.compat import v1 as from_v1
        from tensorflow.compat.v1 import gfile
        from tensorflow.io.gfile import GFile
        from tensorflow.logging import *
        from headrace import tf

        assert tensorflow is v1 is from_v1 is tf is importlib.import_module("tensorflow.compat.v1")
        assert deep is tf.io.gfile and gfile is tf.gfile and flags is tf.flags
        assert GFile is tf.gfile.GFile and set_verbosity is tf.logging.set_verbosity
        assert (tf.__spec__.name, deep.__spec__.name) == ("headrace.tf", "headrace.tf.io.gfile")
        assert importlib.util.find_spec("tensorflow.errors")
        assert importlib.util.find_spec("tensorflow.nothing") is None
        assert pickle.loads(b"ctensorflow.python.framework.dtypes\\nDType\\n.") is tf.DType
    """)


def test_internal_paths(check):
    check("""
        from unittest import mock

        import tensorflow as tf
        import tensorflow.python.platform.gfile
        from tensorflow.contrib.learn.python.learn.datasets.mnist import read_data_sets
        from tensorflow.core.framework.types_pb2 import *
        from tensorflow.core.protobuf import config_pb2
        from tensorflow.examples.tutorials.mnist import input_data
        from tensorflow.python.lib.io import file_io
        from tensorflow.python.platform import gfile, tf_logging
        from headrace.formats import protos

        assert tensorflow.python.platform.gfile is gfile and tf_logging.info is tf.logging.info
        assert input_data.read_data_sets is read_data_sets
        assert tf.contrib.learn.datasets.mnist.read_data_sets is read_data_sets
        assert config_pb2.ConfigProto is protos.ConfigProto and not hasattr(config_pb2, "Example")
        assert (DT_FLOAT, file_io.file_exists) == (1, tf.gfile.Exists)

        original = tf.gfile.Exists
        with mock.patch("tensorflow.python.platform.gfile.Exists", "patched"):
            assert gfile.Exists == tf.gfile.Exists == "patched"
        assert gfile.Exists is tf.gfile.Exists is original
    """)


def test_missing_imports_say_whether_tensorflow_has_them(check):
    check("""
        for statement, kind, expected in [
            ("import tensorflow.contrib.tensorrt", ModuleNotFoundError, "1.15 has tensorflow.con"),
            ("import tensorflow.contrib.layrs", ModuleNotFoundError, "tensorflow.contrib.layers"),
            ("import tensorflow.gfile.nothing", ModuleNotFoundError, "no such name either"),
            ("import tensorflow.compat.v1.lite", ModuleNotFoundError, "1.15 has tensorflow.lite"),
            ("from tensorflow import lite", ImportError, "1.15 has tensorflow.lite"),
            ("from tensorflow.gfile import Exist", ImportError, "tensorflow.gfile.Exists"),
            ("from tensorflow.python import autograph", ImportError, "1.15 has tensorflow.python"),
            ("from tensorflow.python.util.nest import zzz", ImportError, "only part"),
        ]:
            try:
                exec(statement)
            except kind as error:
                assert expected in str(error), error
            else:
                raise AssertionError(statement)
    """)


def test_install_reaches_children_and_can_be_repeated(check):
    check("""
        import os, subprocess, sys
        import headrace

        before = list(sys.meta_path), os.environ["PYTHONPATH"]
        headrace.install()
        assert (sys.meta_path, os.environ["PYTHONPATH"]) == before
        program = "import tensorflow as tf; assert tf.__name__ == 'headrace.tf'"
        subprocess.run([sys.executable, "-c", program], check=True)
    """)


def test_another_tensorflow_is_hidden_unless_it_is_loaded(write, python):
    write("tensorflow/__init__.py", "")
    program = "import headrace; headrace.install(); import tensorflow; print(tensorflow.__name__)"
    assert python("-c", program)[1] == "headrace.tf\n"
    assert "imported already" in python("-c", "import tensorflow; " + program)[2]


def test_headrace_alone_aliases_nothing_and_loads_lazily(python):
    program = """
import sys, headrace
assert "headrace.tf" not in sys.modules
headrace.tf.gfile, headrace.tf.logging, headrace.tf.app.run
print({"tensorflow", "google.protobuf", "fsspec", "absl", "typer", "rich"} & set(sys.modules))
"""
    assert python("-c", program) == (0, "set()\n", "")


def test_a_library_can_hide_the_names_that_it_does_not_list(check):
    check("""
        __doc__ = "@@listed"
        from tensorflow.python.util import all_util

        listed = allowed = other = _private = 1
        all_util.remove_undocumented(__name__, ["allowed", "all_util"])
        assert {n for n in dir() if n[:2] != "__"} == {"listed", "allowed", "all_util", "_private"}
        all_util.reveal_undocumented("program.other")
        assert other == 1
    """)
