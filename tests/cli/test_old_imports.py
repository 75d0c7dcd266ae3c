"""Internal paths and the notebook extension, each in an interpreter of its own."""

EVERY_FORM = """
import importlib, importlib.util
import tensorflow.python.ops.array_ops
import tensorflow.python.ops.math_ops as math_ops
import tensorflow as tf
from tensorflow.core.framework.graph_pb2 import GraphDef
from tensorflow.python.ops import *
from tensorflow.python.ops.nn_ops import *
from tensorflow_core.python.ops import parsing_ops
from tensorflow_core.python.ops.image_ops import resize_images
from tensorflow.models.rnn import rnn, rnn_cell, seq2seq

assert tensorflow.python.ops.array_ops is array_ops is tf.python.ops.array_ops
assert importlib.import_module("tensorflow.python.ops.array_ops") is array_ops
assert __import__("tensorflow.python.ops", fromlist=["array_ops"]).array_ops is array_ops
assert importlib.util.find_spec("tensorflow.python.ops.clip_ops")
assert importlib.util.find_spec("tensorflow.python.ops.nothing") is None
assert (array_ops.concat, math_ops.mul, GraphDef) == (tf.concat, tf.multiply, tf.GraphDef)
assert softmax_cross_entropy_with_logits is tf.nn.softmax_cross_entropy_with_logits
assert parsing_ops.parse_example is tf.parse_example is tf.io.parse_example
assert resize_images is tf.image.resize_images
assert (rnn.rnn, rnn_cell.GRUCell) == (tf.nn.static_rnn, tf.nn.rnn_cell.GRUCell)
assert seq2seq.sequence_loss is tf.nn.seq2seq.sequence_loss

def doubled(*args, **kwargs):
    return [2 * gradient for gradient in gradients_impl.gradients(*args, **kwargs)]

for patch in (
    lambda function: setattr(gradients, "gradients", function),
    lambda function: vars(gradients).update(gradients=function),
):
    patch(doubled)
    x = tf.Variable(0.0)
    step = tf.train.GradientDescentOptimizer(1).minimize(3 * x, var_list=[x])
    with tf.Session() as session:
        session.run(x.initializer)
        session.run(step)
        assert session.run([x, *tf.gradients(3 * x, x)]) == [-6, 3]
    patch(tf.gradients)
"""


def test_every_form_of_import_gives_the_same_objects_and_patches_reach_minimize(headrace):
    assert headrace("run", "-c", EVERY_FORM) == (0, "", "")


def test_the_notebook_extension(python, tmp_path):
    program = """
from IPython.core.interactiveshell import InteractiveShell
for cell in ["%load_ext headrace", "%tensorflow_version 1.x", "%tensorflow_version 2.x",
             "import tensorflow as tf; print(tf.__version__)"]:
    InteractiveShell.instance().run_cell(cell)
"""
    _, output, errors = python("-c", program, IPYTHONDIR=str(tmp_path))
    assert output == "TensorFlow 1.x selected.\n1.15.5\n"
    assert "Headrace is TensorFlow 1.x, not 2.x" in errors
