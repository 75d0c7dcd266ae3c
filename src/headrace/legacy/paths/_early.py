"""The modules and names of 0.x. The `_` sorts this file first, so its wrappers take precedence."""

_OPS = "tensorflow.python.ops"
_ARRAYS = "headrace.lib.early.arrays"
_RNN = "headrace.tf.nn:rnn bidirectional_rnn state_saving_rnn"
_CELLS = "headrace.tf.nn.rnn_cell"
_LINEAR = "headrace.lib.contrib.rnn.linear:linear _linear=linear"
_SEQ2SEQ = [
    "headrace.tf.nn.seq2seq",
    "headrace.lib.contrib.legacy_seq2seq.decoders:_extract_argmax_and_embed=embed_best_guess",
]
_MNIST = [
    "headrace.lib.contrib.datasets.mnist",
    "headrace.lib.contrib.learn.datasets.base:maybe_download",
]
_MNIST_MODEL = "headrace.lib.contrib.datasets.mnist_model"
_RESIZE = "headrace.lib.early.images:resize_images"

PATHS = {
    f"{_OPS}.array_ops": [
        f"{_ARRAYS}:concat concat_v2 pack reverse split split_v unpack",
        "headrace.tf:ones_initializer zeros_initializer",
    ],
    f"{_OPS}.constant_op": "headrace.tf:constant",
    f"{_OPS}.gen_nn_ops": (
        "headrace.ops.nn.raw:_avg_pool_grad=avg_pool_grad _elu_grad=elu_grad"
        " _max_pool_grad=max_pool_grad _max_pool_grad_with_argmax=max_pool_grad_with_argmax"
        " _relu_grad=relu_grad _relu6_grad=relu6_grad _softplus_grad=softplus_grad"
    ),
    f"{_OPS}.gen_random_ops": f"{_ARRAYS}:_random_uniform=unit_uniform",
    f"{_OPS}.image_ops": _RESIZE,
    f"{_OPS}.image_ops_impl": _RESIZE,
    f"{_OPS}.logging_ops": "headrace.lib.early.summaries:*_summary merge_all_summaries",
    f"{_OPS}.math_ops": f"{_ARRAYS}:batch_matmul complex_abs inv mul neg select sub",
    f"{_OPS}.nccl_ops": "headrace.lib.contrib.nccl:all_*",
    f"{_OPS}.parsing_ops": "headrace.lib.early.parsing:parse_*",
    f"{_OPS}.rnn": _RNN,
    f"{_OPS}.rnn_cell": [f"{_CELLS}:EmbeddingWrapper InputProjectionWrapper", _LINEAR, _CELLS],
    f"{_OPS}.rnn_cell_impl": "headrace.lib.contrib.rnn.linear:_linear=linear",
    f"{_OPS}.seq2seq": _SEQ2SEQ,
    f"{_OPS}.sparse_ops": f"{_ARRAYS}:sparse_split",
    "tensorflow.contrib.rnn.python.ops.core_rnn": "headrace.tf.nn:static_*",
    "tensorflow.contrib.rnn.python.ops.core_rnn_cell_impl": [_LINEAR, "headrace.tf.contrib.rnn"],
    "tensorflow.contrib.rnn.rnn_cell": "headrace.tf.contrib.rnn",
    "tensorflow.examples.tutorials.mnist.mnist": _MNIST_MODEL,
    "tensorflow.g3doc.tutorials.mnist.input_data": _MNIST,
    "tensorflow.g3doc.tutorials.mnist.mnist": _MNIST_MODEL,
    "tensorflow.models.embedding.gen_word2vec": "headrace.lib.early.word2vec:neg_train skipgram",
    "tensorflow.models.rnn.linear": _LINEAR,
    "tensorflow.models.rnn.rnn": [_RNN, "headrace.tf.nn:dynamic_rnn"],
    "tensorflow.models.rnn.rnn_cell": [_CELLS, _LINEAR],
    "tensorflow.models.rnn.seq2seq": _SEQ2SEQ,
    "tensorflow.python.kernel_tests.gradient_checker": (
        "headrace.lib.testing.gradients:ComputeGradient=compute_gradient"
        " ComputeGradientError=compute_gradient_error"
    ),
    "tensorflow.python.layers.base": "headrace.lib.layers:_Layer=Layer",
    "tensorflow.python.training.summary_io": "headrace.tf.train:SummaryWriter* summary_iterator",
}
