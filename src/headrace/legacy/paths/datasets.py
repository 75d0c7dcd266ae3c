"""The tutorials' data sets."""

_BASE = "headrace.contrib.datasets.base:Dataset Datasets maybe_download"
_MNIST = "headrace.contrib.datasets.mnist"

PATHS = {
    "tensorflow.contrib.learn.datasets.base": _BASE,
    "tensorflow.contrib.learn.datasets.mnist": _MNIST,
    "tensorflow.contrib.learn.python.learn.datasets.base": _BASE,
    "tensorflow.contrib.learn.python.learn.datasets.mnist": _MNIST,
    "tensorflow.examples.tutorials.mnist.input_data": _MNIST,
}
