"""Recurrent networks."""

_CORE = "headrace.lib.layers.recurrent"
_LOOPS = "headrace.lib.recurrence"
_CONTRIB = "tensorflow.contrib.rnn.python.ops"
_CELLS = [
    f"{_CORE}:*Cell *Wrapper LSTMStateTuple assert_like_rnncell",
    f"{_LOOPS}.sizes:ASSERT_LIKE_RNNCELL_ERROR_REGEXP",
]

PATHS = {
    "tensorflow.python.ops.rnn": [
        f"{_CORE}:*_rnn",
        f"{_LOOPS}.sizes:_concat=batch_shape",
        f"{_LOOPS}.dynamic:_infer_state_dtype=state_dtype",
        f"{_LOOPS}.steps:_transpose_batch_time=transpose_batch_time",
        f"{_LOOPS}.steps:_best_effort_input_batch_size=best_effort_input_batch_size",
        f"{_LOOPS}.unrolled:_reverse_seq=reversed_steps",
    ],
    "tensorflow.python.ops.rnn_cell": _CELLS,
    "tensorflow.python.ops.rnn_cell_impl": [
        *_CELLS,
        f"{_LOOPS}.sizes:_concat=batch_shape _zero_state_tensors=zeros_of_sizes",
        f"{_CORE}.cells:_WEIGHTS_VARIABLE_NAME=KERNEL _BIAS_VARIABLE_NAME=BIAS",
    ],
    f"{_CONTRIB}.core_rnn_cell": [
        "headrace.tf.contrib.rnn:RNNCell EmbeddingWrapper *ProjectionWrapper",
        "headrace.lib.contrib.rnn.linear:_linear=linear _Linear=Linear",
    ],
    f"{_CONTRIB}.fused_rnn_cell": "headrace.tf.contrib.rnn:*FusedRNN*",
    f"{_CONTRIB}.gru_ops": "headrace.tf.contrib.rnn:GRUBlockCell*",
    f"{_CONTRIB}.lstm_ops": "headrace.tf.contrib.rnn:LSTMBlock*",
    f"{_CONTRIB}.rnn": "headrace.tf.contrib.rnn:stack_*",
    f"{_CONTRIB}.rnn_cell": (
        "headrace.tf.contrib.rnn:Conv* NASCell LayerNorm* AttentionCellWrapper HighwayWrapper"
    ),
}
