"""The gradients that a case is judged by."""

import numpy as np

from oracle.encoding import is_a
from oracle.inputs import seed_of

_POOL_SIZE = 251


def is_differentiable(tensor):
    return tensor.dtype.is_floating or tensor.dtype.is_complex


def gradients(tf, outputs, sources, order):
    """Yields (label, source, gradient), where a gradient may be None or "missing".

    `outputs` and `sources` are dicts by label. Each order differentiates all of the one before.
    """
    for level in range(1, order + 1):
        outputs = {label: y for label, y in outputs.items() if is_differentiable(y)}
        if not outputs or not sources:
            return
        ys = [tf.convert_to_tensor(y) for y in outputs.values()]
        weights = [_weights(tf, y, label) for label, y in zip(outputs, ys)]
        try:
            found = tf.gradients(ys, list(sources.values()), grad_ys=weights)
        except (KeyError, IndexError):
            raise  # these are LookupErrors too, but they mean a bug
        except LookupError:
            yield f"grad{level}", None, "missing"
            return
        outputs = {}
        for (name, source), gradient in zip(sources.items(), found):
            label = f"grad{level}({name})"
            yield label, source, gradient
            if gradient is not None:
                outputs[label] = gradient


def _weights(tf, y, label):
    """Seeded weights shaped like `y`, the same whether or not that shape is static."""
    dtype = y.dtype.base_dtype
    random = np.random.RandomState(seed_of(label))
    real, imaginary = random.uniform(0.5, 1.5, (2, _POOL_SIZE)) * random.choice([-1, 1], _POOL_SIZE)
    pool = real + 1j * imaginary if dtype.is_complex else real
    pool = pool.astype("float32" if dtype.name == "bfloat16" else dtype.as_numpy_dtype)
    if y.shape.is_fully_defined():
        positions = np.arange(y.shape.num_elements()).reshape(y.shape.as_list())
        weights = tf.constant(pool[positions % _POOL_SIZE])
    else:
        positions = tf.range(tf.size(y)) % _POOL_SIZE
        weights = tf.reshape(tf.gather(pool, positions), tf.shape(y))
    return weights if weights.dtype == dtype else tf.cast(weights, dtype)


def densify(value, shape):
    """A fetched gradient as an array. Slices may come in any order, and may repeat."""
    if not is_a(value, "IndexedSlicesValue"):
        return value
    dense = np.zeros(shape if value.dense_shape is None else value.dense_shape, value.values.dtype)
    np.add.at(dense, value.indices, value.values)
    return dense
