"""Slim, and the parts of contrib that it is made of."""

_CONTRIB = "tensorflow.contrib"
_OURS = "headrace.lib.contrib"
_SLIM = f"{_OURS}.slim"
_INNER = f"{_CONTRIB}.slim.python.slim"

_LOOPS = {
    "evaluation": f"{_SLIM}.evaluation",
    "learning": f"{_SLIM}.learning",
    "model_analyzer": f"{_SLIM}.model_analyzer",
    "queues": f"{_SLIM}.queues:*QueueRunner*",
    "summaries": f"{_SLIM}.summaries",
}
_DATA = {
    "data_decoder": f"{_SLIM}.providers:DataDecoder",
    "data_provider": f"{_SLIM}.providers:DataProvider",
    "dataset": f"{_SLIM}.providers:Dataset",
    "dataset_data_provider": f"{_SLIM}.providers:DatasetDataProvider",
    "parallel_reader": f"{_SLIM}.parallel_reader",
    "prefetch_queue": f"{_SLIM}.queues:prefetch_queue",
    "tfexample_decoder": f"{_SLIM}.tfexample_decoder",
}
_NETS = {
    "nets.inception": f"{_SLIM}.nets.inception_v3",
    **{
        f"nets.{name}": f"{_SLIM}.nets.{name}"
        for name in ("inception_v3", "resnet_utils", "resnet_v1", "resnet_v2", "vgg")
    },
}
_OPTIMIZERS = {
    "adamax": "AdaMaxOptimizer",
    "addsign": "AddSignOptimizer",
    "powersign": "PowerSignOptimizer",
    "external_optimizer": "*Interface",
    "lars_optimizer": "LARSOptimizer",
    "lazy_adam_optimizer": "LazyAdamOptimizer",
    "moving_average_optimizer": "MovingAverageOptimizer",
    "nadam_optimizer": "NadamOptimizer",
    "variable_clipping_optimizer": "VariableClippingOptimizer",
    "weight_decay_optimizers": "*WOptimizer Decoupled* extend_*",
}
_FRAMEWORK = "headrace.tf.contrib.framework"
_PROJECTOR = "headrace.formats.protos:EmbeddingInfo ProjectorConfig SpriteMetadata"
_BUNDLE = f"{_OURS}.session_bundle"

PATHS = {
    **{f"{_CONTRIB}.slim.{name}": source for name, source in {**_LOOPS, **_DATA, **_NETS}.items()},
    **{f"{_INNER}.{name}": source for name, source in {**_LOOPS, **_NETS}.items()},
    **{f"{_INNER}.data.{name}": source for name, source in _DATA.items()},
    **{
        f"{_CONTRIB}.opt.python.training.{name}": f"headrace.tf.contrib.opt:{classes}"
        for name, classes in _OPTIMIZERS.items()
    },
    f"{_CONTRIB}.framework.python.framework": _FRAMEWORK,
    f"{_CONTRIB}.framework.python.framework.checkpoint_utils": f"{_OURS}.framework.assigning",
    f"{_CONTRIB}.framework.python.framework.tensor_util": _FRAMEWORK,
    f"{_CONTRIB}.framework.python.ops": _FRAMEWORK,
    f"{_CONTRIB}.framework.python.ops.variables": f"{_OURS}.framework",
    f"{_CONTRIB}.layers.python.layers.encoders": "headrace.tf.contrib.layers:bow_encoder embed_*",
    f"{_CONTRIB}.layers.python.layers.normalization": f"{_OURS}.layers:group_norm instance_norm",
    f"{_CONTRIB}.layers.python.layers.summaries": f"{_OURS}.layers.summaries",
    f"{_CONTRIB}.losses.python.losses": f"{_OURS}.losses",
    f"{_CONTRIB}.losses.python.losses.loss_ops": f"{_OURS}.losses",
    f"{_CONTRIB}.memory_stats.python.ops.memory_stats_ops": f"{_OURS}.memory_stats",
    f"{_CONTRIB}.metrics.python.ops.metric_ops": "headrace.tf.contrib.metrics",
    f"{_CONTRIB}.metrics.python.ops.set_ops": "headrace.tf.sets:set_*",
    f"{_CONTRIB}.session_bundle.constants": f"{_BUNDLE}:*_KEY *_*NAME *_DIRECTORY VERSION_*",
    f"{_CONTRIB}.session_bundle.manifest_pb2": (
        "headrace.formats.protos:AssetFile *Signature Signatures TensorBinding"
    ),
    f"{_CONTRIB}.tensorboard.plugins.projector.projector_config_pb2": _PROJECTOR,
    f"{_CONTRIB}.training.python.training.evaluation": "headrace.tf.contrib.training",
    f"{_CONTRIB}.training.python.training.training": f"{_OURS}.training.steps",
    "tensorflow.python.util.deprecation": f"{_OURS}.framework.deprecation:deprecated*",
}
