"""An encoder whose last state starts a decoder."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from typing import Any

from headrace.base import dtypes
from headrace.lib.contrib.legacy_seq2seq import decoders
from headrace.lib.contrib.legacy_seq2seq.decoders import Decoded, LoopFunction
from headrace.lib.contrib.rnn.wrappers import EmbeddingWrapper, OutputProjectionWrapper
from headrace.lib.layers.recurrent import static_rnn
from headrace.lib.variables import get_variable, get_variable_scope, variable_scope
from headrace.ops import array, nn


def basic_rnn_seq2seq(
    encoder_inputs: Sequence[Any],
    decoder_inputs: Sequence[Any],
    cell: Any,
    dtype: Any = dtypes.float32,
    scope: Any = None,
) -> Decoded:
    """The encoder is a copy of `cell`, with weights of its own."""
    with variable_scope(scope or "basic_rnn_seq2seq"):
        _, state = static_rnn(copy.deepcopy(cell), encoder_inputs, dtype=dtype)
        return decoders.rnn_decoder(decoder_inputs, state, cell)


def tied_rnn_seq2seq(
    encoder_inputs: Sequence[Any],
    decoder_inputs: Sequence[Any],
    cell: Any,
    loop_function: LoopFunction = None,
    dtype: Any = dtypes.float32,
    scope: Any = None,
) -> Decoded:
    """The encoder and the decoder share their weights."""
    shared = scope or "tied_rnn_seq2seq"
    with variable_scope("combined_tied_rnn_seq2seq") as outer:
        _, state = static_rnn(cell, encoder_inputs, dtype=dtype, scope=shared)
        outer.reuse_variables()
        return decoders.rnn_decoder(decoder_inputs, state, cell, loop_function, shared)


def _encode_ids(cell: Any, ids: Sequence[Any], num_symbols: int, embedding_size: int) -> Decoded:
    embedding = EmbeddingWrapper(cell, num_symbols, embedding_size)
    return static_rnn(embedding, ids, dtype=get_variable_scope().dtype)


def _giving_logits(cell: Any, num_symbols: int, output_projection: Any) -> Any:
    """With a projection of the caller's, the outputs stay narrow, as a sampled loss wants."""
    return OutputProjectionWrapper(cell, num_symbols) if output_projection is None else cell


def embedding_rnn_seq2seq(
    encoder_inputs: Sequence[Any],
    decoder_inputs: Sequence[Any],
    cell: Any,
    num_encoder_symbols: int,
    num_decoder_symbols: int,
    embedding_size: int,
    output_projection: Any = None,
    feed_previous: Any = False,
    dtype: Any = None,
    scope: Any = None,
) -> Decoded:
    """`basic_rnn_seq2seq` from ids to logits."""
    with variable_scope(scope or "embedding_rnn_seq2seq", dtype=dtype):
        encoder = copy.deepcopy(cell)
        _, state = _encode_ids(encoder, encoder_inputs, num_encoder_symbols, embedding_size)
        return decoders.embedding_rnn_decoder(
            decoder_inputs,
            state,
            _giving_logits(cell, num_decoder_symbols, output_projection),
            num_decoder_symbols,
            embedding_size,
            output_projection,
            feed_previous,
        )


def embedding_tied_rnn_seq2seq(
    encoder_inputs: Sequence[Any],
    decoder_inputs: Sequence[Any],
    cell: Any,
    num_symbols: int,
    embedding_size: int,
    num_decoder_symbols: int | None = None,
    output_projection: Any = None,
    feed_previous: Any = False,
    dtype: Any = None,
    scope: Any = None,
) -> Decoded:
    """`tied_rnn_seq2seq` from ids to logits, with one embedding for both sides."""
    decoders.check_projection(output_projection, num_symbols)
    with variable_scope(scope or "embedding_tied_rnn_seq2seq", dtype=dtype) as scope:
        table = get_variable("embedding", [num_symbols, embedding_size])
        sources = [nn.embedding_lookup(table, ids) for ids in encoder_inputs]
        inputs, loop_function = decoders.embedded_inputs(
            table, decoder_inputs, feed_previous, output_projection
        )
        cell = _giving_logits(cell, num_decoder_symbols or num_symbols, output_projection)
        return tied_rnn_seq2seq(sources, inputs, cell, loop_function, scope.dtype)


def embedding_attention_seq2seq(
    encoder_inputs: Sequence[Any],
    decoder_inputs: Sequence[Any],
    cell: Any,
    num_encoder_symbols: int,
    num_decoder_symbols: int,
    embedding_size: int,
    num_heads: int = 1,
    output_projection: Any = None,
    feed_previous: Any = False,
    dtype: Any = None,
    scope: Any = None,
    initial_state_attention: bool = False,
) -> Decoded:
    """`embedding_rnn_seq2seq` whose decoder attends to the encoder's outputs."""
    with variable_scope(scope or "embedding_attention_seq2seq", dtype=dtype):
        encoder = copy.deepcopy(cell)
        encoded, state = _encode_ids(encoder, encoder_inputs, num_encoder_symbols, embedding_size)
        return decoders.embedding_attention_decoder(
            decoder_inputs,
            state,
            array.stack(encoded, 1),
            _giving_logits(cell, num_decoder_symbols, output_projection),
            num_decoder_symbols,
            embedding_size,
            num_heads,
            output_projection=output_projection,
            feed_previous=feed_previous,
            initial_state_attention=initial_state_attention,
        )


def one2many_rnn_seq2seq(
    encoder_inputs: Sequence[Any],
    decoder_inputs_dict: Mapping[Any, Sequence[Any]],
    enc_cell: Any,
    dec_cells_dict: Mapping[Any, Any],
    num_encoder_symbols: int,
    num_decoder_symbols_dict: Mapping[Any, int],
    embedding_size: int,
    feed_previous: Any = False,
    dtype: Any = None,
    scope: Any = None,
) -> tuple[dict[Any, Any], dict[Any, Any]]:
    """One encoder and several named decoders. It returns their outputs and states, by name."""
    if set(dec_cells_dict) != set(decoder_inputs_dict):
        raise ValueError(
            f"keys of dec_cells_dict != keys of decoder_inputs_dict: {list(dec_cells_dict)} and "
            f"{list(decoder_inputs_dict)}"
        )
    outputs, states = {}, {}
    with variable_scope(scope or "one2many_rnn_seq2seq", dtype=dtype):
        _, state = _encode_ids(enc_cell, encoder_inputs, num_encoder_symbols, embedding_size)
        for name, ids in decoder_inputs_dict.items():
            symbols = num_decoder_symbols_dict[name]
            with variable_scope(f"one2many_decoder_{name}"):
                cell = OutputProjectionWrapper(dec_cells_dict[name], symbols)
                outputs[name], states[name] = decoders.embedding_rnn_decoder(
                    ids, state, cell, symbols, embedding_size, feed_previous=feed_previous
                )
    return outputs, states
