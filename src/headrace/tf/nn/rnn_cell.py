"""`tf.nn.rnn_cell`."""

from headrace.layers.recurrent import (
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

__getattr__ = public_module(__name__)
