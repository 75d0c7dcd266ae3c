"""The handles of variables, passed through conds, loops, functions and arrays."""

import importlib

from oracle import case, floats


def raw(tf):
    ours = tf.__name__.startswith("headrace")
    return importlib.import_module(
        "headrace.ops.handles" if ours else "tensorflow.python.ops.gen_resource_variable_ops"
    )


def read(tf, handle):
    return raw(tf).read_variable_op(handle, tf.float32)


def variables(tf, count=2):
    return [tf.Variable([n + 1.0, 2 * n - 0.5], use_resource=True) for n in range(count)]


def either(tf, predicate, first, second):
    return tf.cond(predicate, lambda: first.handle, lambda: second.handle)


for flag in (True, False):

    @case(f"cond/read/{flag}", flag, floats(2), names=False)
    def _(tf, flag, x):
        return x * read(tf, either(tf, flag, *variables(tf)))

    @case(f"cond/write/{flag}", flag, floats(2), runs=2, names=False)
    def _(tf, flag, x):
        both = variables(tf)
        return raw(tf).assign_add_variable_op(either(tf, flag, *both), x), both

    @case(f"cond/gather/{flag}", flag, order=0, names=False)
    def _(tf, flag):
        return raw(tf).resource_gather(either(tf, flag, *variables(tf)), [1, 1, 0], tf.float32)

    @case(f"function/{flag}", flag, order=0, names=False)
    def _(tf, flag):
        doubled = tf.function(lambda handle: 2 * read(tf, handle), autograph=False)
        return doubled(either(tf, flag, *variables(tf)))

    @case(f"dataset/{flag}", flag, order=0, names=False)
    def _(tf, flag):
        handle = either(tf, flag, *variables(tf))
        dataset = tf.data.Dataset.from_tensors(1.0).map(lambda x: x + read(tf, handle))
        return tf.data.experimental.get_single_element(dataset)


for index in (0, 3, 6):

    @case(f"stack/{index}", index, order=0, names=False)
    def _(tf, index):
        return read(tf, tf.stack([variable.handle for variable in variables(tf, 7)])[index])


@case("loop/one_variable", floats(2), order=0, runs=2, names=False)
def _(tf, x):
    def body(count, handle):
        with tf.control_dependencies([raw(tf).assign_add_variable_op(handle, x)]):
            return count + 1, tf.identity(handle)

    _, handle = tf.while_loop(lambda count, _: count < 3, body, [0, variables(tf)[0].handle])
    return read(tf, handle)


@case("loop/swapped", floats(2), order=0, names=False)
def _(tf, x):
    def body(count, first, second, product):
        return count + 1, second, first, product * tf.reshape(read(tf, first), [2])

    first, second = (variable.handle for variable in variables(tf))
    start = [0, first, second, tf.reshape(x, [2])]
    _, first, _, product = tf.while_loop(lambda count, *_: count < 3, body, start)
    return product, read(tf, first)
