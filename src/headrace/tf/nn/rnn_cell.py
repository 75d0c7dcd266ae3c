"""`tf.nn.rnn_cell`."""

from headrace.lib.layers.recurrent import (
    BasicLSTMCell,
    BasicRNNCell,
    DeviceWrapper,
    DropoutWrapper,
    GRUCell,
    LSTMCell,
    LSTMStateTuple,
    MultiRNNCell,
    ResidualWrapper,
    RNNCell,
)
from headrace.tf._lazy import public_module

# In 0.x these were here.
_LAZY = {
    **dict.fromkeys(
        ["EmbeddingWrapper", "InputProjectionWrapper", "OutputProjectionWrapper"],
        "headrace.tf.contrib.rnn",
    ),
    "_linear": "headrace.lib.contrib.rnn.linear:linear",
    "linear": "headrace.lib.contrib.rnn.linear",
}

__getattr__ = public_module(__name__, _LAZY)
