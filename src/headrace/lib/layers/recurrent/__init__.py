"""Recurrent networks: cells, wrappers around cells, and the loops that run them."""

from headrace.lib.layers.recurrent.base import (
    LayerRNNCell,
    LSTMStateTuple,
    RNNCell,
)
from headrace.lib.layers.recurrent.cells import BasicLSTMCell, BasicRNNCell, GRUCell, LSTMCell
from headrace.lib.layers.recurrent.wrappers import (
    DeviceWrapper,
    DropoutWrapper,
    MultiRNNCell,
    ResidualWrapper,
)
from headrace.lib.recurrence.dynamic import bidirectional_dynamic_rnn, dynamic_rnn, raw_rnn
from headrace.lib.recurrence.sizes import assert_like_rnncell
from headrace.lib.recurrence.unrolled import (
    static_bidirectional_rnn,
    static_rnn,
    static_state_saving_rnn,
)
