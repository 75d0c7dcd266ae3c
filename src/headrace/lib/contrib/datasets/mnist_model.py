"""The two-layer network of the MNIST tutorial, which programs import and train."""

from typing import Any

from headrace.base import dtypes
from headrace.graph import Operation, Tensor, name_scope
from headrace.lib.summary import recording
from headrace.lib.train.optimizers import GradientDescentOptimizer
from headrace.lib.variables import Variable
from headrace.ops import array, math, nn, random

NUM_CLASSES = 10
IMAGE_SIZE = 28
IMAGE_PIXELS = IMAGE_SIZE**2


def inference(images: Any, hidden1_units: int, hidden2_units: int) -> Tensor:
    """The logits."""
    layers = {"hidden1": hidden1_units, "hidden2": hidden2_units, "softmax_linear": NUM_CLASSES}
    values, width = images, IMAGE_PIXELS
    for scope, units in layers.items():
        with name_scope(scope):
            initial = random.truncated_normal([width, units], stddev=width**-0.5)
            weights = Variable(initial, name="weights")
            values = math.matmul(values, weights) + Variable(array.zeros([units]), name="biases")
            values, width = values if scope == "softmax_linear" else nn.relu(values), units
    return values


def loss(logits: Any, labels: Any) -> Tensor:
    labels = math.cast(labels, dtypes.int64)
    return math.reduce_mean(
        nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits)
    )


def training(loss: Any, learning_rate: Any) -> Operation:
    recording.scalar("loss", loss)
    step = Variable(0, name="global_step", trainable=False)
    return GradientDescentOptimizer(learning_rate).minimize(loss, global_step=step)


def evaluation(logits: Any, labels: Any) -> Tensor:
    """How many of the batch are right."""
    return math.reduce_sum(math.cast(nn.in_top_k(logits, labels, 1), dtypes.int32))
