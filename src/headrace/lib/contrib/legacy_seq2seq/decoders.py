"""Unrolled decoders. Each returns a list of outputs and the last state."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from headrace.base import nest
from headrace.graph import Tensor, convert_to_tensor
from headrace.lib.contrib.rnn.linear import linear
from headrace.lib.variables import get_variable, get_variable_scope, variable_scope
from headrace.ops import array, control, math, nn
from headrace.ops.basics import stop_gradient

#: Makes a step's input from the output before it and the step's number.
LoopFunction = Callable[[Tensor, int], Tensor] | None
Decoded = tuple[list[Tensor], Any]


def rnn_decoder(
    decoder_inputs: Sequence[Any],
    initial_state: Any,
    cell: Any,
    loop_function: LoopFunction = None,
    scope: Any = None,
) -> Decoded:
    """Runs `cell` on each input or, after the first, on what `loop_function` makes."""
    outputs: list[Tensor] = []
    state = initial_state
    with variable_scope(scope or "rnn_decoder"):
        for step, given in enumerate(decoder_inputs):
            if step:
                get_variable_scope().reuse_variables()
            if step and loop_function is not None:
                with variable_scope("loop_function", reuse=True):
                    given = loop_function(outputs[-1], step)
            output, state = cell(given, state)
            outputs.append(output)
    return outputs, state


def attention_decoder(
    decoder_inputs: Sequence[Any],
    initial_state: Any,
    attention_states: Any,
    cell: Any,
    output_size: int | None = None,
    num_heads: int = 1,
    loop_function: LoopFunction = None,
    dtype: Any = None,
    scope: Any = None,
    initial_state_attention: bool = False,
) -> Decoded:
    """`rnn_decoder` that attends to a memory, `[batch, time, depth]` (Vinyals et al., 2014)."""
    if not len(decoder_inputs):
        raise ValueError("Must provide at least 1 input to attention decoder.")
    if num_heads < 1:
        raise ValueError(f"With less than 1 heads, use a non-attention decoder: {num_heads}.")
    memory = convert_to_tensor(attention_states)
    if (depth := memory.shape.with_rank(3)[2].value) is None:
        raise ValueError(f"Shape[2] of attention_states must be known: {memory.shape}")

    with variable_scope(scope or "attention_decoder", dtype=dtype) as scope:
        heads = []
        for head in range(num_heads):
            kernel = get_variable(f"AttnW_{head}", [1, 1, depth, depth])
            keys = math.tensordot(memory, array.reshape(kernel, [depth, depth]), 1)
            heads.append((keys, get_variable(f"AttnV_{head}", [depth])))

        def read(state: Any, head: int) -> Tensor:
            keys, vector = heads[head]
            with variable_scope(f"Attention_{head}"):
                query = array.expand_dims(linear(state, depth, True), 1)
                weights = nn.softmax(math.reduce_sum(vector * math.tanh(keys + query), 2))
                return math.reduce_sum(array.expand_dims(weights, 2) * memory, 1)

        def attend(state: Any) -> list[Tensor]:
            return [read(state, head) for head in range(num_heads)]

        def attentive_cell(given: Any, carried: Any) -> Any:
            state, contexts = carried
            if (width := given.shape.with_rank(2)[1].value) is None:
                raise ValueError(f"Could not infer input size from input: {given.name}")
            output, state = cell(linear([given, *contexts], width, True), state)
            with variable_scope(get_variable_scope(), reuse=initial_state_attention or None):
                contexts = attend(state)
            with variable_scope("AttnOutputProjection"):
                output = linear([output, *contexts], output_size or cell.output_size, True)
            return output, (state, contexts)

        if initial_state_attention:
            contexts = attend(initial_state)
        else:
            batch = array.shape(nest.flatten(decoder_inputs)[0])[0]
            contexts = [array.zeros([batch, depth], scope.dtype)] * num_heads
        outputs, (state, _) = rnn_decoder(
            decoder_inputs, (initial_state, contexts), attentive_cell, loop_function, scope
        )
    return outputs, state


def embed_best_guess(
    embedding: Any, output_projection: Any = None, update_embedding: bool = True
) -> Callable[[Tensor, int], Tensor]:
    """The loop function of greedy decoding."""

    def loop_function(previous: Tensor, _: int) -> Tensor:
        if output_projection is not None:
            previous = nn.xw_plus_b(previous, *output_projection)
        embedded = nn.embedding_lookup(embedding, math.argmax(previous, 1))
        return embedded if update_embedding else stop_gradient(embedded)

    return loop_function


def embedded_inputs(
    embedding: Any, ids: Sequence[Any], feed_previous: Any, projection: Any, update: bool = True
) -> tuple[list[Tensor], LoopFunction]:
    """A decoder's inputs and its loop function. `feed_previous` may be a tensor."""
    inputs = [nn.embedding_lookup(embedding, step) for step in ids]
    guess = embed_best_guess(embedding, projection, update)

    def loop_function(previous: Tensor, step: int) -> Tensor:
        feeds = False if feed_previous is None else feed_previous
        return control.smart_cond(feeds, lambda: guess(previous, step), lambda: inputs[step])

    return inputs, loop_function


def check_projection(output_projection: Any, num_symbols: int) -> None:
    if output_projection is not None:
        weights, biases = map(convert_to_tensor, output_projection)
        weights.shape.assert_is_compatible_with([None, num_symbols])
        biases.shape.assert_is_compatible_with([num_symbols])


def embedding_rnn_decoder(
    decoder_inputs: Sequence[Any],
    initial_state: Any,
    cell: Any,
    num_symbols: int,
    embedding_size: int,
    output_projection: Any = None,
    feed_previous: Any = False,
    update_embedding_for_previous: bool = True,
    scope: Any = None,
) -> Decoded:
    """`rnn_decoder` on ids. With `feed_previous`, all but the first are its own best guesses."""
    check_projection(output_projection, num_symbols)
    with variable_scope(scope or "embedding_rnn_decoder"):
        table = get_variable("embedding", [num_symbols, embedding_size])
        inputs, loop_function = embedded_inputs(
            table, decoder_inputs, feed_previous, output_projection, update_embedding_for_previous
        )
        return rnn_decoder(inputs, initial_state, cell, loop_function)


def embedding_attention_decoder(
    decoder_inputs: Sequence[Any],
    initial_state: Any,
    attention_states: Any,
    cell: Any,
    num_symbols: int,
    embedding_size: int,
    num_heads: int = 1,
    output_size: int | None = None,
    output_projection: Any = None,
    feed_previous: Any = False,
    update_embedding_for_previous: bool = True,
    dtype: Any = None,
    scope: Any = None,
    initial_state_attention: bool = False,
) -> Decoded:
    """`attention_decoder` on ids, fed as in `embedding_rnn_decoder`."""
    check_projection(output_projection, num_symbols)
    with variable_scope(scope or "embedding_attention_decoder", dtype=dtype):
        table = get_variable("embedding", [num_symbols, embedding_size])
        inputs, loop_function = embedded_inputs(
            table, decoder_inputs, feed_previous, output_projection, update_embedding_for_previous
        )
        return attention_decoder(
            inputs,
            initial_state,
            attention_states,
            cell,
            output_size,
            num_heads,
            loop_function,
            initial_state_attention=initial_state_attention,
        )
