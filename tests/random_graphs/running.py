"""Builds and runs a program under one implementation of `tf`.

The first to run a program is the reference: it leaves out the statements that it cannot build and
the values that it cannot compute. The others are given its `Outcome`, and do just what it did.
"""

import warnings
from collections import namedtuple

import numpy as np

from random_graphs.program import STRAY, TAME

#: `tensors` maps each statement that was built to its `Tensor`, and `refused` the others to a
#: message. Each of `runs` maps the fetches that could be computed to arrays, or is a `Failure`.
#: `saved` is a MetaGraphDef.
Outcome = namedtuple("Outcome", "tensors refused runs saved")
Tensor = namedtuple("Tensor", "name dtype shape")
Failure = namedtuple("Failure", "name message")

_INITIALIZER = "initialize_all"


def execute(tf, program, reference=None):
    refused = dict(reference.refused) if reference else {}
    graph = None
    while graph is None:  # a statement that fails may leave half a loop behind
        graph, tensors = _build(tf, program, refused)
    saved = tf.train.export_meta_graph(graph=graph).SerializeToString()
    runs = _run(tf, graph, program, tensors, reference)
    return Outcome(tensors, refused, runs, saved)


def execute_saved(tf, program, exporter, reference):
    """Imports the graph that `exporter` built, and runs it."""
    with tf.Graph().as_default() as graph:
        try:
            tf.train.import_meta_graph(tf.MetaGraphDef.FromString(exporter.saved))
        except Exception as error:
            return exporter._replace(runs=[Failure(None, _describe(error))])
    return exporter._replace(runs=_run(tf, graph, program, exporter.tensors, reference))


def _build(tf, program, refused):
    def after(first, then):
        with tf.control_dependencies([first]):
            return then()

    scope, tensors = {"tf": tf, "after": after}, {}
    with tf.Graph().as_default() as graph, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for name, text in program.statements.items():
            if name in refused:
                continue
            try:
                exec(text, scope)
            except Exception as error:
                refused[name] = _describe(error)
                refused.update(dict.fromkeys(program.users_of(name), ""))
                return None, None
            if name[0] == "v":  # a cast that changes nothing gives back the variable itself
                scope[name] = tf.convert_to_tensor(scope[name])
            tensors[name] = _facts(scope[name])
        tf.variables_initializer(tf.global_variables(), _INITIALIZER)
    return graph, tensors


def _facts(result):
    if not hasattr(result, "shape"):
        return Tensor(result.name, None, None)
    shape = None if result.shape.ndims is None else result.shape.as_list()
    return Tensor(result.name, result.dtype.base_dtype.name, shape)


def _describe(error):
    message = getattr(error, "message", None) or str(error)
    return f"{type(error).__name__}: {message.strip()[:400]}"


def _run(tf, graph, program, tensors, reference):
    config = tf.ConfigProto(intra_op_parallelism_threads=1, inter_op_parallelism_threads=1)
    # TensorFlow's rewrites have faults of their own. Headrace has no such switch.
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = tf.OptimizerOptions.L0
    runs = []
    with tf.Session(graph=graph, config=config) as session:
        session.run(_INITIALIZER)
        for index, (kind, arrays) in enumerate(program.feeds()):
            feeds = {tensors[name].name: array for name, array in arrays.items()}

            def fetch(names, feeds=feeds):
                return session.run({name: tensors[name].name for name in names}, feeds)

            if reference is None:
                update = program.update if kind == TAME and not arrays[STRAY] else None
                runs.append(_all_that_runs(tf, fetch, program, tensors, update))
            elif index < len(reference.runs):
                # The same shapes ran a moment ago, so what the reference now refuses is a check.
                earlier = reference.runs[index - 1] if arrays[STRAY] else ()
                runs.append(
                    _unrefused(tf, fetch, program, earlier, reference.runs[index])
                    or _as_the_reference(fetch, program, reference.runs[index])
                )
            else:
                break
            if runs[-1] is None or isinstance(runs[-1], Failure):
                break
    return [run for run in runs if run is not None]


def _all_that_runs(tf, fetch, program, tensors, update):
    """None if the update fails, since it may then have changed some variables."""
    names = [name for name in program.fetches if name in tensors]
    try:
        values = fetch(names)
    except tf.errors.OpError:
        values, failed = {}, set()
        for name in (name for name in names if name not in failed):
            try:
                values.update(fetch([name]))
            except tf.errors.OpError:
                failed |= program.users_of(name)
    if update in tensors:
        try:
            values.update(fetch([update]))
        except tf.errors.OpError:
            return None
    return _as_arrays(values)


def _unrefused(tf, fetch, program, earlier, expected):
    """Asks for all that the last run did, so that the same plan and tape meet the bad feed."""
    names = [name for name in earlier if name != program.update]
    refused = [name for name in names if name not in expected]
    if not refused:
        return None
    try:
        fetch(names)
    except tf.errors.OpError:
        return None
    return Failure(refused[0], "it should have been refused")


def _as_the_reference(fetch, program, expected):
    names = [name for name in expected if name != program.update]
    try:
        values = fetch(names)
    except Exception as error:
        return _first_failure(fetch, names) or Failure(None, _describe(error))
    if program.update in expected:
        values[program.update] = None
        return _first_failure(fetch, [program.update]) or _as_arrays(values)
    return _as_arrays(values)


def _first_failure(fetch, names):
    for name in names:
        try:
            fetch([name])
        except Exception as error:
            return Failure(name, _describe(error))
    return None


def _as_arrays(values):
    return {
        name: np.asarray(value, object if isinstance(value, bytes) else None)
        for name, value in values.items()
    }
