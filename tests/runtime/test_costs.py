"""What a step costs, in bytes and calls."""

import difflib
import functools
import itertools
import pickle
import queue
import re
import socket
import sys
import threading
import tracemalloc

import numpy as np
import pytest

from headrace import tf
from headrace.base import logging
from headrace.runtime.planning import compile_cost
from headrace.runtime.state import compile_time

ROWS, WIDTH = 20_000, 64
TABLE_BYTES = ROWS * WIDTH * 4


def peak_bytes(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def compiled(function):
    with tf.xla.experimental.jit_scope():
        return function()


@pytest.mark.parametrize("use_resource", [False, True])
def test_executors_take_turns_at_a_table_without_copying_it(use_resource):
    table = tf.Variable(tf.zeros([ROWS, WIDTH]), use_resource=use_resource)
    ids, ones = tf.placeholder(tf.int32, [2]), np.ones((2, WIDTH), np.float32)
    on_xla = compiled(lambda: tf.scatter_add(table, ids, ones).op)
    on_numpy = tf.scatter_add(table, ids, 10 * ones).op
    rows = compiled(lambda: tf.gather(table, ids))
    session = tf.Session()
    session.run(table.initializer)

    def turns():
        for step in [on_xla, on_numpy, rows, on_numpy]:
            session.run(step, {ids: [3, 5]})

    turns(), turns()
    assert peak_bytes(turns) < TABLE_BYTES / 10
    expected = np.zeros((ROWS, WIDTH))
    expected[[3, 5]] = 63
    np.testing.assert_array_equal(session.run(table), expected)


@pytest.mark.parametrize("dtype", [tf.float32, tf.bfloat16])
def test_a_value_that_was_read_is_not_changed_by_either_executor(dtype):
    table = tf.Variable(tf.zeros([100, 4], dtype), use_resource=True)
    ones = tf.ones([1, 4], dtype)
    on_xla = compiled(lambda: tf.scatter_add(table, [3], ones).op)
    on_numpy = tf.scatter_add(table, [3], ones).op
    session, seen = tf.Session(), []

    def look(value, first):
        session.run([on_xla, on_numpy][first])
        session.run([on_numpy, on_xla][first])
        seen.append(float(value[3, 0]))

    first = tf.placeholder(tf.int32, [])
    looking = tf.py_func(look, [table.read_value(), first], [])
    session.run(table.initializer)
    for before, number in [(on_xla, 0), (on_xla, 1), (on_numpy, 0), (on_numpy, 1)]:
        session.run(on_xla)
        session.run(before)
        session.run(looking, {first: number})
    assert seen == [2, 6, 10, 14]


def test_a_compiled_step_sees_no_half_of_an_update_from_another_thread():
    table = tf.Variable(tf.zeros([2000, 64]))
    spread = compiled(lambda: tf.reduce_max(tf.tanh(table / 1e4)) - tf.tanh(table[0, 0] / 1e4))
    update = tf.scatter_add(table, [0, 1999], tf.ones([2, 64])).op
    session, done = tf.Session(), threading.Event()
    session.run(table.initializer)

    def write():
        while not done.is_set():
            session.run(update)

    writer = threading.Thread(target=write)
    writer.start()
    try:
        spreads = [session.run(spread) for _ in range(100)]
    finally:
        done.set()
        writer.join()
    assert max(map(abs, spreads)) < 1e-6


@pytest.mark.parametrize("is_imported", [False, True])
def test_programs_for_many_shapes_use_the_graphs_own_constant(monkeypatch, is_imported):
    import jax

    monkeypatch.setenv("HEADRACE_EXECUTOR", "xla")
    values = np.random.default_rng(0).random((ROWS + is_imported, WIDTH))
    ids = tf.placeholder(tf.int32, [None], name="ids")
    rows = tf.gather(tf.constant(values, tf.float32, name="table"), ids, name="rows")
    graph = rows.graph
    if is_imported:
        with tf.Graph().as_default() as graph:
            tf.import_graph_def(rows.graph.as_graph_def(), name="")
    session = tf.Session(graph=graph)
    for length in range(1, 4):
        found = session.run("rows:0", {"ids:0": np.arange(length)})
        np.testing.assert_array_equal(found, values[:length].astype(np.float32))
    buffers = [a.unsafe_buffer_pointer() for a in jax.live_arrays() if a.shape == values.shape]
    assert graph.get_operation_by_name("table").attrs["value"].ctypes.data in buffers
    assert len(buffers) == 1


def test_an_absent_name_is_compared_with_few_and_only_to_be_shown(monkeypatch):
    compared, ratio = [], difflib.SequenceMatcher.real_quick_ratio
    counted = lambda matcher: compared.append(1) or ratio(matcher)  # noqa: E731
    monkeypatch.setattr(difflib.SequenceMatcher, "real_quick_ratio", counted)
    for layer in range(1000):
        tf.no_op(name=f"generator/block_{layer}/weight")
    for typo in ["generator/block_512/wieght", "jenerator/block_512/weight"]:
        compared.clear()
        with pytest.raises(KeyError) as caught:
            tf.get_default_graph().get_operation_by_name(typo)
        assert not hasattr(tf, "reduce_summ") and not compared
        assert "Similar operations: generator/block_512/weight, " in str(caught.value)
        assert len(compared) < 50
        assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def chain_of_py_funcs(x, count):
    sides = [tf.py_func(np.copy, [x], tf.float32)]
    for _ in range(count):
        sides.append(tf.tanh(sides[0]))
        x = tf.py_func(np.copy, [x * 1.0], tf.float32)
    return tf.add_n([x, tf.py_func(np.copy, [sides[0]], tf.float32), *sides])


def chain_of_conds(x, count):
    for _ in range(count):
        x = tf.cond(x[0] > 0, lambda x=x: x + 1, lambda x=x: x - 1)
    return x


def chain_of_computed_shapes(x, count):
    size = tf.cast(x[0], tf.int32)
    for _ in range(count):
        size = size * 1
        x = tf.reshape(x + 0.0, [size])
    return x


def block_after_many_ops(x, count):
    with tf.control_dependencies([x + 1 for _ in range(count)]):
        return [x + 1 for _ in range(count)]


def scopes_of_one_default_name(x, count):
    for _ in range(count):
        with tf.variable_scope(None, "block"), tf.variable_scope("inner"):
            x = -x
    return x


def gradient_of_a_wide_concat(x, count):
    parts = [tf.tile(x, [2]) for _ in range(2 * count)]
    return tf.gradients(tf.concat([x, *parts], 0), x)


@pytest.mark.parametrize(
    "build",
    [
        chain_of_py_funcs,
        chain_of_conds,
        chain_of_computed_shapes,
        block_after_many_ops,
        scopes_of_one_default_name,
        gradient_of_a_wide_concat,
    ],
)
def test_building_planning_and_the_first_run_are_linear(build):
    def calls(count):
        made = itertools.count()
        with tf.Graph().as_default(), tf.Session() as session:
            x = tf.placeholder(tf.float32, [1])
            sys.setprofile(lambda *event: next(made))
            try:
                session.run(build(x, count), {x: [1]})
            finally:
                sys.setprofile(None)
        return next(made)

    calls(2)
    assert calls(150) < 10.2 * calls(15)


def test_a_gather_for_each_example_is_judged_far_dearer_to_compile_than_an_add(monkeypatch):
    judged, judge = [], compile_cost.seconds
    monkeypatch.setattr(compile_cost, "seconds", lambda s: judged.append(judge(s)) or judged[-1])
    x, ids = tf.placeholder(tf.float32, [None, 8]), tf.placeholder(tf.int32, [None])
    for function in [lambda h: h + x, lambda h: tf.gather(h, ids)]:
        chain = functools.reduce(lambda h, _, f=function: f(h), range(100), x)
        tf.Session().run(chain, {x: np.eye(8), ids: [0]})
    adds, gathers = judged
    assert gathers > 8 * adds


def test_the_code_for_a_chain_whose_every_link_is_used_grows_linearly(monkeypatch):
    from headrace.runtime.xla import options

    lines, compile_program = [], options.compile_program

    def measured(*arguments):
        program = compile_program(*arguments)
        lines.append(program.as_text().count("\n"))
        return program

    monkeypatch.setattr(options, "compile_program", measured)
    monkeypatch.setenv("HEADRACE_EXECUTOR", "xla")
    monkeypatch.setenv("HEADRACE_CACHE_MB", "0")
    for count in [16, 48]:
        state = x = tf.placeholder(tf.float32, [8, 8])
        for _ in range(count):
            state = state - tf.reduce_mean(state, 1, keepdims=True)
        assert not tf.Session().run(state, {x: np.ones((8, 8))}).any()
    assert lines[1] < 3.6 * lines[0]


def test_a_long_compile_says_so(monkeypatch):
    from headrace.runtime.xla import options

    said, compile_program = queue.Queue(), options.compile_program

    def slow(*arguments):
        said.put(said.get(timeout=60))
        return compile_program(*arguments)

    monkeypatch.setenv("HEADRACE_CACHE_MB", "0")
    monkeypatch.setattr(options, "compile_program", slow)
    monkeypatch.setattr(compile_time, "_UNANNOUNCED_SECONDS", 0.01)
    monkeypatch.setattr(logging, "warning", lambda form, text: said.put(text))
    x = tf.placeholder(tf.float32, [])
    assert tf.Session().run(compiled(lambda: tf.negative(x, name="last")), {x: 1}) == -1
    assert re.match(r"Still compiling .* 'last' \(.*test_costs.py:\d+\)", said.get_nowait())


def sparse_training(optimizer):
    table, ids = tf.Variable(tf.zeros([ROWS, WIDTH])), tf.placeholder(tf.int32, [None])
    return ids, optimizer.minimize(tf.reduce_sum(tf.square(tf.gather(table, ids) - 1)))


def test_a_rare_batch_length_costs_its_rows(monkeypatch):
    from headrace.runtime.execution import segment

    monkeypatch.setattr(segment, "_SURELY_HOT", 5)
    monkeypatch.setattr(compile_cost, "seconds", lambda stage: 1e-3)
    ids, step = sparse_training(tf.train.AdagradOptimizer(0.1))
    session, lengths = tf.Session(), itertools.count(9)
    session.run(tf.global_variables_initializer())

    def steps():
        for length in [8] * 10 + [next(lengths), 8]:
            session.run(step, {ids: np.arange(length)})

    steps(), steps()
    assert peak_bytes(steps) < TABLE_BYTES / 10


def test_a_sparse_update_on_a_parameter_server_costs_its_rows():
    probes = [socket.create_server(("127.0.0.1", 0)) for _ in range(2)]
    ps, worker = [f"127.0.0.1:{probe.getsockname()[1]}" for probe in probes]
    for probe in probes:
        probe.close()
    jobs = {"ps": [ps], "worker": [worker]}
    servers = [tf.train.Server(jobs, job) for job in jobs]
    try:
        with tf.device(tf.train.replica_device_setter(cluster=jobs)):
            ids, step = sparse_training(tf.train.MomentumOptimizer(0.1, 0.9))
        with tf.Session(servers[1].target) as session:
            session.run(tf.global_variables_initializer())
            session.run(step, {ids: [1, 2]})
            assert peak_bytes(lambda: session.run(step, {ids: [3, 4]})) < TABLE_BYTES / 10
    finally:
        for server in servers:
            server.stop()
