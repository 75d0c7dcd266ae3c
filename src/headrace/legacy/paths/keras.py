"""Keras, which was in contrib before it was public."""

_PUBLIC = "headrace.tf.keras"
_MODULES = [
    "activations", "backend", "constraints", "initializers", "layers", "losses", "models",
    "preprocessing.sequence", "regularizers", "utils",
]  # fmt: skip
_HOMES = [
    "tensorflow.python.keras",
    "tensorflow.contrib.keras",
    "tensorflow.contrib.keras.api.keras",
]
_KERAS = _HOMES[0]
_LAYER_FILES = [
    "advanced_activations", "convolutional", "core", "embeddings", "merge", "normalization",
    "pooling", "recurrent", "wrappers",
]  # fmt: skip

PATHS = {
    **dict.fromkeys(_HOMES, f"{_PUBLIC}:Input Model Sequential"),
    **{f"{home}.{module}": f"{_PUBLIC}.{module}" for home in _HOMES for module in _MODULES},
    **{f"{_KERAS}.layers.{module}": f"{_PUBLIC}.layers" for module in _LAYER_FILES},
    f"{_KERAS}.engine.base_layer": f"{_PUBLIC}.layers:Layer InputSpec",
    f"{_KERAS}.engine.input_spec": f"{_PUBLIC}.layers:InputSpec",
    f"{_KERAS}.engine.input_layer": f"{_PUBLIC}.layers:Input InputLayer",
    f"{_KERAS}.engine.sequential": f"{_PUBLIC}:Sequential",
    f"{_KERAS}.engine.training": f"{_PUBLIC}:Model",
    f"{_KERAS}.utils.np_utils": f"{_PUBLIC}.utils",
    "tensorflow.python.module.module": "headrace.lib.module:Module",
    "tensorflow.python.training.tracking.base": "headrace.lib.tracking:Trackable",
    "tensorflow.python.training.tracking.tracking": "headrace.lib.tracking:AutoTrackable",
}
