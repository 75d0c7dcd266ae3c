"""The internal modules that hold ops on sparse tensors and strings, and lookup tables."""

_OPS = "tensorflow.python.ops"
_SPARSE = "headrace.ops.sparse"
_STRINGS = "headrace.ops.strings"
_STRING_OPS = [_STRINGS, f"{_STRINGS}:string_split_v2=split"]

PATHS = {
    "tensorflow.contrib.lookup.lookup_ops": "headrace.tf.contrib.lookup",
    f"{_OPS}.array_ops": [f"{_SPARSE}:edit_distance sparse_mask", f"{_STRINGS}:fingerprint"],
    f"{_OPS}.gen_string_ops": _STRING_OPS,
    f"{_OPS}.lookup_ops": [
        "headrace.lib.lookup",
        "headrace.lib.lookup:StaticHashTableV1=StaticHashTable"
        " initialize_all_tables=tables_initializer StaticVocabularyTableV1=StaticVocabularyTable",
    ],
    f"{_OPS}.parsing_ops": f"{_STRINGS}:string_to_number",
    f"{_OPS}.gen_sparse_ops": f"{_SPARSE}:sparse_to_dense",
    f"{_OPS}.sets": "headrace.tf.sets",
    f"{_OPS}.sets_impl": "headrace.tf.sets",
    f"{_OPS}.sparse_grad": [],  # imported only for the gradients, which come with the ops
    f"{_OPS}.sparse_ops": [_SPARSE, f"{_STRINGS}:sparse_cross*"],
    f"{_OPS}.string_ops": _STRING_OPS,
}
