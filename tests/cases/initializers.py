"""The initializers. With both seeds given, they draw TensorFlow's own numbers."""

import numpy as np
from oracle import case, freeform

RANDOM = {
    "random_uniform": {"minval": -2, "maxval": 3},
    "random_normal": {"mean": 1.0, "stddev": 2.0},
    "truncated_normal": {"mean": -1.0, "stddev": 0.5},
    "uniform_unit_scaling": {"factor": 1.5},
    "variance_scaling": {"scale": 2.0, "mode": "fan_out"},
    "glorot_uniform": {},
    "glorot_normal": {},
    "he_normal": {},
    "he_uniform": {},
    "lecun_normal": {},
    "lecun_uniform": {},
}


@case("random", order=0, names=False)
def _(tf):
    tf.set_random_seed(3)
    made = [getattr(tf.initializers, name)(seed=5, **options) for name, options in RANDOM.items()]
    return [initializer([2, 2, 3]) for initializer in made]


@case("variance_scaling", order=0, names=False)
def _(tf):
    tf.set_random_seed(3)
    settings = [
        ([], "fan_in", "uniform"),
        ([3], "fan_avg", "untruncated_normal"),
        ([0, 2], "fan_in", "normal"),
        ([2, 3], "fan_out", "uniform"),
    ]
    scaling = tf.variance_scaling_initializer
    return [scaling(1.0, mode, kind, 2)(shape, tf.float64) for shape, mode, kind in settings]


@case("orthogonal", order=0, names=False, atol=1e-4)
def _(tf):
    tf.set_random_seed(3)
    return [tf.orthogonal_initializer(2.0, 1)(shape) for shape in ([3, 3], [2, 4], [2, 2, 3])]


@case("fixed", order=0)
def _(tf):
    initializers = [
        tf.zeros_initializer,
        tf.ones_initializer(),
        tf.constant_initializer(3),
        tf.constant_initializer([1, 2]),
        tf.constant_initializer(np.arange(6.0).reshape(3, 2)),
        tf.initializers.identity(2.0),
    ]
    made = [tf.get_variable(f"v{i}", [2, 3], initializer=f) for i, f in enumerate(initializers)]
    return made, [v.initial_value.name for v in made[:5]]


@freeform("configs")
def _(tf):
    made = [getattr(tf.initializers, name)(seed=5, **options) for name, options in RANDOM.items()]
    made += [tf.zeros_initializer(tf.int32), tf.constant_initializer(2), tf.initializers.identity()]
    return [
        [type(one).__name__, sorted(type(one).from_config(one.get_config()).get_config().items())]
        for one in made
    ]


case("constant/too_many", lambda tf: tf.constant_initializer([1, 2, 3])([2]), raises=True)
case("constant/tensor", lambda tf: tf.constant_initializer(tf.ones([2])), raises=True)
case("constant/verified", lambda tf: tf.constant_initializer([1], "int32", True)([2]), raises=True)
case("normal/integers", lambda tf: tf.random_normal_initializer(dtype=tf.int32), raises=True)
case("orthogonal/vector", lambda tf: tf.orthogonal_initializer()([3]), raises=True)
