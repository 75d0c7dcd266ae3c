import importlib
import sys
import types

import pytest

from headrace import tf
from headrace.formats import protos
from headrace.tf._lazy import public_module


@pytest.fixture
def bare_nn(monkeypatch):
    """A `tf.nn` that implements one name, lazily."""
    module = types.ModuleType("headrace.tf.nn")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    lazy = {"relu": "math:fabs", "GraphDef": "headrace.formats.protos"}
    module.__getattr__ = public_module(module.__name__, lazy)
    return module


def test_lazy_names(bare_nn):
    assert {"relu", "GraphDef"} <= set(dir(bare_nn))
    assert (bare_nn.relu(-1), bare_nn.GraphDef) == (1, protos.GraphDef)


@pytest.mark.parametrize(
    ("name", "explanation"),
    [
        ("softmax", "TensorFlow 1.15 has tensorflow.nn.softmax, but Headrace does not"),
        ("sotfmax", "no such name either. Nearest names: tensorflow.nn.softmax"),
        ("AdamOptimizer", "no such name either.*tensorflow.train.AdamOptimizer"),
        ("zzz", r"no such name either\.$"),
    ],
)
def test_a_missing_name_says_whether_tensorflow_has_it(bare_nn, name, explanation):
    opening = f"^module 'tensorflow.nn' has no attribute '{name}'"
    with pytest.raises(AttributeError, match=f"{opening}.*{explanation}"):
        getattr(bare_nn, name)


def test_compat_v1_is_tf_itself():
    assert tf.compat.v1 is importlib.import_module("headrace.tf.compat.v1") is tf
    gfile = tf.gfile
    assert importlib.import_module("headrace.tf.compat.v1.gfile") is gfile is tf.gfile
    assert gfile.__spec__.name == "headrace.tf.gfile"


def test_every_internal_path_resolves():
    from headrace.legacy import paths
    from headrace.legacy.internal_modules import find_module

    for path, sources in paths.table().items():
        module = find_module(path)
        assert module.__all__ or not sources, path
        for name in module.__all__:
            assert hasattr(module, name), f"{path}.{name}"
