"""The internal modules that hold the ops of `tf.nn`."""

_OPS = "tensorflow.python.ops"
_NN = "headrace.ops.nn"
_PUBLIC = [
    "headrace.tf.nn",
    f"{_NN}:nth_element softmax_v2=softmax log_softmax_v2=log_softmax",
    "headrace.legacy.nn_v2:*_v2",
    "headrace.ops.math:l2_normalize_v2=l2_normalize",
    f"{_NN}.raw",
]

PATHS = {
    f"{_OPS}.ctc_ops": "headrace.tf.nn:ctc_* collapse_repeated",
    f"{_OPS}.embedding_ops": [
        f"{_NN}:embedding_*",
        f"{_NN}.embeddings:_embedding_lookup_and_transform=look_up_and_transform",
        f"{_NN}.sparse_embeddings:*embedding_lookup_sparse",
        "headrace.legacy.nn_v2:*embedding_lookup*",
    ],
    f"{_OPS}.gen_nn_ops": [f"{_NN}.raw", _NN],
    f"{_OPS}.nn": _PUBLIC,
    f"{_OPS}.nn_grad": [],  # imported only for the gradients, which come with the ops
    f"{_OPS}.nn_impl": _PUBLIC,
    f"{_OPS}.nn_ops": _PUBLIC,
}
