"""The forward ops of `tf.contrib.rnn`'s block cells, in plain arithmetic."""

from __future__ import annotations

from headrace.graph import Tensor
from headrace.ops import array, basics, control, math
from headrace.ops.importing.converters import converts
from headrace.ops.importing.nodes import Node


def _lstm(node: Node, x: Tensor, memory: Tensor, output: Tensor, *weights: Tensor) -> list[Tensor]:
    kernel, *peepholes, bias = weights
    gates = math.matmul(array.concat([x, output], 1), kernel) + bias
    admit, candidate, forget, emit = array.split(gates, 4, axis=1)
    peeps = node.attr("use_peephole", False)
    if peeps:
        admit, forget = admit + memory * peepholes[0], forget + memory * peepholes[1]
    admit, candidate = math.sigmoid(admit), math.tanh(candidate)
    forget = math.sigmoid(forget + node.attr("forget_bias", 1.0))
    memory = candidate * admit + memory * forget
    if (limit := node.attr("cell_clip", 3.0)) > 0:
        memory = math.clip_by_value(memory, -limit, limit)
    emit, squashed = (
        math.sigmoid(emit + memory * peepholes[2] if peeps else emit),
        math.tanh(memory),
    )
    return [admit, memory, forget, emit, candidate, squashed, squashed * emit]


@converts("LSTMBlockCell")
def _lstm_step(node: Node, name: str, *inputs: Tensor) -> list[Tensor]:
    return basics.identity_n(_lstm(node, *inputs), name)


@converts("BlockLSTM")
def _lstm_sequence(node: Node, name: str, length: Tensor, *inputs: Tensor) -> list[Tensor]:
    sequence, memory, output, *weights = inputs

    def step(last: list[Tensor], x: Tensor) -> list[Tensor]:
        results = _lstm(node, x, last[1], last[6], *weights)
        for result, earlier in zip(results, last, strict=True):
            result.set_shape(earlier.dims)
        return results

    results = control.scan(step, sequence, [*[memory] * 6, output])
    is_live = math.range(array.shape(sequence, out_type=length.dtype)[0]) < length
    live = math.cast(is_live, sequence.dtype)[:, None, None]
    return basics.identity_n([result * live for result in results], name)


@converts("GRUBlockCell")
def _gru_step(node: Node, name: str, x: Tensor, state: Tensor, *weights: Tensor) -> list[Tensor]:
    gate_kernel, kernel, gate_bias, bias = weights
    gates = math.sigmoid(math.matmul(array.concat([x, state], 1), gate_kernel) + gate_bias)
    reset, keep = array.split(gates, 2, axis=1)
    candidate = math.tanh(math.matmul(array.concat([x, state * reset], 1), kernel) + bias)
    return basics.identity_n([reset, keep, candidate, keep * state + (1 - keep) * candidate], name)
