"""Runs a case under one implementation of `tf`, and describes what happened as JSON data.

An observation maps a label (`out[1]`, `grad1(x0)`, `error`) to the facts about it.
"""

from oracle.cases import FORMS
from oracle.encoding import encode, encode_array, is_a, leaves, static_shape
from oracle.gradients import densify, gradients, is_differentiable
from oracle.inputs import reseed

_COMPOSITES = ("IndexedSlices", "SparseTensor")
_PARTS = ("values", "indices", "dense_shape")


def observe(tf, case, forms=FORMS):
    """Observes a case, with its static shapes in each of `forms` that builds."""
    if case.raises:
        return {"error": _observe_error(tf, case)}
    with tf.Graph().as_default():
        if case.is_freeform:
            return _observe_freeform(tf, case)
        feeds, outputs = _build(tf, case, case.fed_as)
        observation = {label: _describe(leaf, case) for label, leaf in outputs.items()}
        tensors = _tensors(outputs)
        derivatives = _add_gradients(tf, case, feeds, outputs, observation)
        for values in _run(tf, case, feeds, outputs, derivatives):
            for label, value in values.items():
                observation[label].setdefault("runs", []).append(encode_array(value, case.values))
    if case.inputs and tensors:
        for form in forms:
            if form != case.fed_as:
                _add_static_shapes(tf, case, form, observation)
    return observation


def _call(tf, case, inputs):
    reseed(f"inside {case.name}")
    return case.function(tf, *inputs)


def _observe_freeform(tf, case):
    result = _call(tf, case, [array.copy() for array in case.inputs])
    if result is None and not case.raises:
        raise ValueError(f"{case.name} returns nothing to compare")
    return {"out": {"plain": encode(result, case.values)}}


def _observe_error(tf, case):
    stage = "any" if case.is_freeform else "build"
    with tf.Graph().as_default():
        try:
            if case.is_freeform:
                _call(tf, case, [array.copy() for array in case.inputs])
            else:
                feeds, outputs = _build(tf, case, case.fed_as)
                stage = "run"
                _run(tf, case, feeds, outputs, {})
        except Exception as error:
            if isinstance(case.raises, str) and case.raises not in str(error):
                raise AssertionError(f"The error does not say {case.raises!r}") from error
            classes = [cls.__name__ for cls in type(error).__mro__]
            return {"class": classes[0], "stage": stage, "_bases": classes, "_error": error}
    raise AssertionError(f"{case.name} was expected to raise an error, and did not")


def _build(tf, case, form):
    """Gives the feeds, and the leaves of the result by label, composites with their parts."""
    feeds = {
        tf.placeholder(tf.as_dtype(array.dtype), FORMS[form](array.shape), name=f"x{index}"): array
        for index, array in enumerate(case.inputs)
    }
    result = _call(tf, case, list(feeds))
    if result is None and not case.raises:
        raise ValueError(f"{case.name} returns nothing to compare")
    outputs = {}
    for label, leaf in leaves(result):
        outputs[label] = leaf
        if _composite_kind(leaf):
            outputs.update({f"{label}.{part}": getattr(leaf, part) for part in _PARTS})
    return feeds, outputs


def _composite_kind(leaf):
    return next((kind for kind in _COMPOSITES if is_a(leaf, kind)), None)


def _is_tensor(leaf):
    return is_a(leaf, "Tensor") or is_a(leaf, "Variable")


def _tensors(outputs):
    return {label: leaf for label, leaf in outputs.items() if _is_tensor(leaf)}


def _operations(outputs):
    return [leaf for leaf in outputs.values() if is_a(leaf, "Operation")]


def _describe(leaf, case):
    if _composite_kind(leaf):
        return {"kind": _composite_kind(leaf)}
    if is_a(leaf, "Operation"):
        facts = {"kind": "Operation"}
    elif _is_tensor(leaf):
        facts = _describe_tensor(leaf, case)
    else:
        return {"plain": encode(leaf, case.values)}
    return {**facts, "name": leaf.name} if case.names else facts


def _describe_tensor(tensor, case):
    facts = {"kind": "Variable"} if is_a(tensor, "Variable") else {}
    return {
        **facts,
        "dtype": tensor.dtype.name,
        "static": {case.fed_as: static_shape(tensor.shape)},
    }


def _add_gradients(tf, case, feeds, outputs, observation):
    """Builds and describes the gradients. Gives those to fetch, each with its dense shape."""
    order = case.order
    if order is None:
        order = 0 if case.runs > 1 or _operations(outputs) else 1
    variables = tf.get_collection("trainable_variables")
    sources = {x.name: x for x in [*feeds, *variables] if is_differentiable(x)}
    derivatives = {}
    for label, source, gradient in gradients(tf, _tensors(outputs), sources, order):
        if gradient is None or isinstance(gradient, str):
            observation[label] = {"kind": str(gradient)}
            continue
        if is_a(gradient, "IndexedSlices"):
            observation[label] = {"kind": "IndexedSlices", "dtype": gradient.dtype.name}
        else:
            observation[label] = _describe_tensor(gradient, case)
        shape = feeds[source].shape if source in feeds else static_shape(source.shape)
        derivatives[label] = gradient, shape
    return derivatives


def _run(tf, case, feeds, outputs, derivatives):
    """The values of each run, by label."""
    variables = tf.get_collection("variables") + tf.get_collection("local_variables")
    initializers = [variable.initializer for variable in variables]
    tables = tf.get_collection("table_initializer")
    operations = _operations(outputs)
    fetches = _tensors(outputs)
    fetches.update({label: gradient for label, (gradient, _) in derivatives.items()})
    runs = []
    with tf.Session() as session:
        for setup in filter(None, [initializers, tables]):
            session.run(setup, feeds)
        for _ in range(case.runs):
            if operations:
                session.run(operations, feeds)
            values = session.run(fetches, feeds) if fetches else {}
            for label, (_, shape) in derivatives.items():
                values[label] = densify(values[label], shape)
            runs.append(values)
    return runs


def _add_static_shapes(tf, case, form, observation):
    with tf.Graph().as_default():
        try:
            _, outputs = _build(tf, case, form)
        except Exception as error:
            observation.setdefault("_unbuilt", {})[form] = error
            return
    for label, tensor in _tensors(outputs).items():
        if "static" in observation.get(label, ()):
            observation[label]["static"][form] = static_shape(tensor.shape)


def recordable(observation):
    """An observation without the entries, marked `_`, that only explain a failure."""
    return {
        label: {key: fact for key, fact in facts.items() if key[0] != "_"}
        for label, facts in observation.items()
        if label[0] != "_"
    }
