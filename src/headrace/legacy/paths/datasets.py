"""The tutorials' data sets."""

_ALL = "headrace.lib.contrib.learn.datasets"
_BASE = f"{_ALL}.base"
_MNIST = "headrace.lib.contrib.datasets.mnist"

PATHS = {
    "tensorflow.contrib.learn.datasets": _ALL,
    "tensorflow.contrib.learn.python.learn.datasets": _ALL,
    "tensorflow.contrib.learn.datasets.base": _BASE,
    "tensorflow.contrib.learn.datasets.mnist": _MNIST,
    "tensorflow.contrib.learn.python.learn.datasets.base": _BASE,
    "tensorflow.contrib.learn.python.learn.datasets.mnist": _MNIST,
    "tensorflow.examples.tutorials.mnist.input_data": _MNIST,
}
