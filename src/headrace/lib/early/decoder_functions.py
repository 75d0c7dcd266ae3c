"""`tf.contrib.seq2seq` as it was in 0.12 and 1.0, when a function steered the decoder.

Such a function takes `(time, cell_state, cell_input, cell_output, context_state)`, and gives
`(done, next_state, next_input, emitted, next_context_state)`. At time 0 there is no cell output.
"""

from collections.abc import Callable
from typing import Any

from headrace.base import dtypes, nest
from headrace.graph import Tensor, convert_to_tensor, name_scope
from headrace.lib.layers.recurrent import LSTMStateTuple, raw_rnn
from headrace.lib.recurrence.steps import transpose_batch_time
from headrace.lib.variables import get_variable, variable_scope
from headrace.ops import array, math, nn
from headrace.ops.control import TensorArray, cond

_Function = Callable[..., Any]


def dynamic_rnn_decoder(
    cell: Any,
    decoder_fn: _Function,
    inputs: Any = None,
    sequence_length: Any = None,
    parallel_iterations: int | None = None,
    swap_memory: bool = False,
    time_major: bool = False,
    scope: Any = None,
    name: str | None = None,
) -> tuple[Tensor, Any, Any]:
    """The outputs, the last state and the last context. Without `inputs`, it feeds itself."""
    with name_scope(name, "dynamic_rnn_decoder", [inputs, sequence_length]):
        read_input = None if inputs is None else _reader(inputs, time_major)

        def loop(time: Any, output: Any, state: Any, context: Any) -> tuple[Any, ...]:
            given = read_input(time) if read_input else None
            done, state, next_input, emitted, context = decoder_fn(
                time, state, given, output, context
            )
            if done is None:
                if sequence_length is None:
                    raise ValueError(
                        "Give sequence_length, or a decoder_fn that says when to stop."
                    )
                done = time >= math.cast(sequence_length, time.dtype)
            return done, next_input, state, emitted, context

        steps, state, context = raw_rnn(cell, loop, parallel_iterations, swap_memory, scope)
        outputs = steps.stack()
        return outputs if time_major else transpose_batch_time(outputs), state, context


def _reader(inputs: Any, time_major: bool) -> _Function:
    """Gives the input of a step, and zeros after the last."""
    inputs = convert_to_tensor(inputs)
    inputs = inputs if time_major else transpose_batch_time(inputs)
    count = array.shape(inputs)[0]
    steps = TensorArray(inputs.dtype, count, clear_after_read=False).unstack(inputs)
    zeros = array.zeros(array.shape(inputs)[1:], inputs.dtype)

    def read(time: Any) -> Tensor:
        step = cond(time < count, lambda: steps.read(time), lambda: zeros)
        step.set_shape(inputs.shape[1:])
        return step

    return read


def simple_decoder_fn_train(encoder_state: Any, name: str | None = None) -> _Function:
    def decoder_fn(time: Any, state: Any, given: Any, output: Any, context: Any) -> tuple[Any, ...]:
        with name_scope(name, "simple_decoder_fn_train"):
            return None, encoder_state if state is None else state, given, output, context

    return decoder_fn


def simple_decoder_fn_inference(
    output_fn: _Function | None,
    encoder_state: Any,
    embeddings: Any,
    start_of_sequence_id: Any,
    end_of_sequence_id: Any,
    maximum_length: Any,
    num_decoder_symbols: int,
    dtype: Any = dtypes.int32,
    name: str | None = None,
) -> _Function:
    """Feeds back the likeliest symbol."""
    batch_size = array.shape(nest.flatten(encoder_state)[0])[0]

    def decoder_fn(time: Any, state: Any, given: Any, output: Any, context: Any) -> tuple[Any, ...]:
        if given is not None:
            raise ValueError("A decoder for inference feeds itself: pass no `inputs`.")
        with name_scope(name, "decoder_fn_inference"):
            if output is None:
                symbols = array.fill([batch_size], math.cast(start_of_sequence_id, dtype))
                done = array.zeros([batch_size], dtypes.bool)
                state, logits = encoder_state, array.zeros([num_decoder_symbols])
            else:
                logits = output_fn(output) if output_fn else output
                symbols = math.cast(math.argmax(logits, 1), dtype)
                done = math.equal(symbols, math.cast(end_of_sequence_id, dtype))
            done |= time > math.cast(maximum_length, time.dtype)
            return done, state, array.gather(embeddings, symbols), logits, context

    return decoder_fn


def _attending(plain: _Function, state: Any, keys: Any, values: Any, construct: Any) -> _Function:
    """`plain`, with the attention in place of the cell's output, and beside its next input."""
    is_stack = isinstance(state, tuple) and not isinstance(state, LSTMStateTuple)
    top = state[-1] if is_stack else state
    top = top.h if isinstance(top, LSTMStateTuple) else top

    def decoder_fn(time: Any, state: Any, given: Any, output: Any, context: Any) -> tuple[Any, ...]:
        attention = None if output is None else construct(output, keys, values)
        done, state, next_input, emitted, context = plain(time, state, given, attention, context)
        beside = array.zeros_like(top) if attention is None else attention
        return done, state, array.concat([next_input, beside], 1), emitted, context

    return decoder_fn


def attention_decoder_fn_train(
    encoder_state: Any,
    attention_keys: Any,
    attention_values: Any,
    attention_score_fn: _Function,
    attention_construct_fn: _Function,
    name: str | None = None,
) -> _Function:
    """`attention_construct_fn` holds the score function already, as it did then."""
    plain = simple_decoder_fn_train(encoder_state, name)
    return _attending(
        plain, encoder_state, attention_keys, attention_values, attention_construct_fn
    )


def attention_decoder_fn_inference(
    output_fn: _Function | None,
    encoder_state: Any,
    attention_keys: Any,
    attention_values: Any,
    attention_score_fn: _Function,
    attention_construct_fn: _Function,
    embeddings: Any,
    start_of_sequence_id: Any,
    end_of_sequence_id: Any,
    maximum_length: Any,
    num_decoder_symbols: int,
    dtype: Any = dtypes.int32,
    name: str | None = None,
) -> _Function:
    limits = start_of_sequence_id, end_of_sequence_id, maximum_length, num_decoder_symbols
    plain = simple_decoder_fn_inference(output_fn, encoder_state, embeddings, *limits, dtype, name)
    return _attending(
        plain, encoder_state, attention_keys, attention_values, attention_construct_fn
    )


def prepare_attention(
    attention_states: Any, attention_option: str, num_units: int, reuse: bool = False
) -> tuple[Tensor, Any, _Function, _Function]:
    """The keys, the values, the score function and the function that makes the attention."""
    if attention_option not in ("bahdanau", "luong"):
        raise ValueError(f"Unknown attention option {attention_option!r}: use bahdanau or luong.")
    depth = attention_states.shape[-1]
    with variable_scope("attention_keys", reuse=reuse):
        keys = math.tensordot(attention_states, get_variable("weights", [depth, num_units]), 1)
    with variable_scope("attention_score", reuse=reuse):
        if attention_option == "bahdanau":
            query_weights = get_variable("attnW", [num_units, num_units])
            score_weights = get_variable("attnV", [num_units])
    with variable_scope("attention_construct", reuse=reuse):
        mixing_weights = get_variable("weights", [num_units + depth, num_units])

    def score(query: Any, keys: Any, values: Any) -> Tensor:
        if attention_option == "bahdanau":
            terms = score_weights * math.tanh(keys + math.matmul(query, query_weights)[:, None])
        else:
            terms = keys * query[:, None]
        return math.reduce_sum(nn.softmax(math.reduce_sum(terms, 2))[:, :, None] * values, 1)

    def construct(query: Any, keys: Any, values: Any) -> Tensor:
        return math.matmul(array.concat([query, score(query, keys, values)], 1), mixing_weights)

    return keys, attention_states, score, construct
