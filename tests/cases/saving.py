import contextlib
import os
import shutil
import tempfile
import time

import numpy as np
from oracle import freeform

TABLE = np.arange(12, dtype=np.float32).reshape(6, 2)


def saving(name, **options):
    """A case that is given a session, and runs in an empty folder."""

    def declare(function):
        def run(tf):
            with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
                stack.callback(os.chdir, os.getcwd())
                os.chdir(folder)
                with tf.Session(config=tf.ConfigProto(device_count={"CPU": 2})) as session:
                    return function(tf, session)

        freeform(name, run, **options)

    return declare


def outcome(function, *arguments, **options):
    try:
        function(*arguments, **options)
    except Exception as error:
        return type(error).__name__
    return "no error"


def table(tf, name, parts, axis=0, **options):
    options.setdefault("initializer", tf.constant(TABLE))
    return tf.get_variable(name, partitioner=tf.fixed_size_partitioner(parts, axis), **options)


def model(tf, session):
    a = tf.Variable([1.0, 2.0], name="a")
    with tf.variable_scope("net"):
        b = tf.get_variable("b", initializer=3, use_resource=True)
        with tf.device(lambda op: "/cpu:1" if "part_1" in op.name else op.device):
            parts = table(tf, "table", 2)
    session.run(tf.global_variables_initializer())
    return a, b, parts


def listing(folder="."):
    return sorted(os.listdir(folder))


def state_file(folder="."):
    with open(os.path.join(folder, "checkpoint")) as stream:
        return stream.read()


@saving("op_names")
def _(tf, session):
    model(tf, session)
    before = tf.get_default_graph().version
    first = tf.train.Saver()
    made = tf.get_default_graph().get_operations()[before:]
    ops = [(op.name, op.type) for op in made if "restore_all/" not in op.name]
    others = [tf.train.Saver(sharded=True), tf.train.Saver(name="mine", max_to_keep=None)]
    return ops, [saver.as_saver_def().SerializeToString() for saver in [first, *others]]


for sharded in (False, True):

    @saving(f"round_trip/sharded={sharded}")
    def _(tf, session, sharded=sharded):
        a, b, parts = model(tf, session)
        saver = tf.train.Saver(sharded=sharded)
        prefix = saver.save(session, "./model", 3)
        with tf.Session(config=tf.ConfigProto(device_count={"CPU": 2})) as other:
            saver.restore(other, prefix)
            values = other.run([a, b, parts.as_tensor()])
        return prefix, listing(), state_file(), values, tf.train.list_variables(".")


@saving("var_list/forms")
def _(tf, session):
    a, b, parts = model(tf, session)
    forms = [
        [a, b],
        (b,),
        {a},
        [parts],
        list(parts),
        [a._ref()],
        {"x": a, "y": parts},
        {"z": list(parts), "r": b},
        {"piece": next(iter(parts))},
    ]
    return [
        tf.train.list_variables(tf.train.Saver(form).save(session, "./m", write_meta_graph=False))
        for form in forms
    ]


@saving("var_list/faults")
def _(tf, session):
    empty = outcome(tf.train.Saver)
    a, b, parts = model(tf, session)
    twin = tf.Variable(0.0, name="twin")
    twin._set_save_slice_info(tf.Variable.SaveSliceInfo("a", [1], [0], [1]))
    forms = [[], a, [a + 1], {"x": a + 1}, {1: a}, {"x": a, "y": a}, {"x": [a, b]}, [a, twin]]
    forms.append({"x": [next(iter(parts)), twin]})
    deferred = outcome(tf.train.Saver, [a], defer_build=True)
    return empty, deferred, [outcome(tf.train.Saver, form) for form in forms]


@saving("repartition")
def _(tf, session):
    prefix = tf.train.Saver({"t": model(tf, session)[2]}).save(session, "./m")
    zeros = tf.zeros([6, 2])
    targets = [
        table(tf, "rows", 3, initializer=zeros),
        table(tf, "columns", 2, 1, initializer=zeros, use_resource=True),
        tf.Variable(zeros),
    ]
    for target in targets:
        tf.train.Saver({"t": target}).restore(session, prefix)
    return session.run([tf.convert_to_tensor(target) for target in targets])


@saving("reshape_and_unsized")
def _(tf, session):
    prefix = tf.train.Saver({"t": model(tf, session)[2]}).save(session, "./m")
    flat, short = tf.Variable(tf.zeros([12])), tf.Variable(tf.zeros([5]))
    unsized = tf.Variable([0.0], validate_shape=False)
    tf.train.Saver({"t": flat}, reshape=True).restore(session, prefix)
    tf.train.Saver({"t": unsized}, restore_sequentially=True).restore(session, prefix)
    too_short = outcome(tf.train.Saver({"t": short}, reshape=True).restore, session, prefix)
    return session.run([flat, unsized]), too_short


@saving("restore_faults")
def _(tf, session):
    a, _, _ = model(tf, session)
    saver = tf.train.Saver()
    prefix = saver.save(session, "./m")
    wrong = [{"absent": a}, {"a": tf.Variable([1.0])}, {"a": tf.Variable([1, 2])}]
    return (
        [outcome(tf.train.Saver(names).restore, session, prefix) for names in wrong],
        [outcome(saver.restore, session, path) for path in (None, "./other", "./no/folder")],
    )


@saving("save_faults")
def _(tf, session):
    tf.Variable(1.0)
    saver = tf.train.Saver()
    uninitialized = outcome(saver.save, session, "./m")
    session.run(tf.global_variables_initializer())
    return (
        uninitialized,
        outcome(saver.save, session, "./checkpoint"),
        outcome(saver.save, session, "./m", latest_filename="a/b"),
        outcome(saver.save, None, "./m"),
        listing(),
    )


@saving("steps_and_file_names")
def _(tf, session):
    _, b, _ = model(tf, session)
    saver, padded = tf.train.Saver(), tf.train.Saver(pad_step_number=True)
    prefixes = [
        saver.save(session, "out/m", 0),
        saver.save(session, "out/m", b, write_meta_graph=False),
        saver.save(session, "out/m", np.int64(4), meta_graph_suffix="graph"),
        padded.save(session, "out/m", tf.constant(5), latest_filename="mine"),
        saver.save(session, "out/unlisted", write_state=False),
    ]
    found = [tf.train.latest_checkpoint("out", name) for name in (None, "mine", "absent")]
    return prefixes, found, listing("out"), state_file("out"), saver.last_checkpoints


for most in (2, 0, None):

    @saving(f"max_to_keep/{most}")
    def _(tf, session, most=most):
        model(tf, session)
        saver, seen = tf.train.Saver(max_to_keep=most), []
        for step in (1, 2, 3, 2, 1):
            saver.save(session, "./m", step)
            seen.append((saver.last_checkpoints, listing(), state_file()))
        return seen


@saving("taking_over_checkpoints")
def _(tf, session):
    model(tf, session)
    first = tf.train.Saver(max_to_keep=2)
    paths = [first.save(session, "./m", step) for step in (1, 2)]
    second = tf.train.Saver(saver_def=first.as_saver_def())
    second.recover_last_checkpoints(["./gone", *paths])
    second.save(session, "./m", 3)
    after_recovery = second.last_checkpoints, listing()
    first.set_last_checkpoints(second.last_checkpoints)
    first.save(session, "./m", 4)
    return after_recovery, first.last_checkpoints, listing()


@saving("keep_every_n_hours")
def _(tf, session):
    model(tf, session)
    saver = tf.train.Saver(max_to_keep=1, keep_checkpoint_every_n_hours=1)
    for step, hours in enumerate([0.5, 1.5, 1.9, 2.1, 2.2]):
        prefix = saver.save(session, "./m", step, write_meta_graph=False)
        saver.set_last_checkpoints_with_time([(prefix, time.time() + hours * 3600)])
    return listing()


@saving("relative_paths")
def _(tf, session):
    model(tf, session)
    tf.train.Saver(save_relative_paths=True).save(session, os.path.abspath("one/m"), 1)
    shutil.copytree("one", "two")
    return state_file("one"), tf.train.latest_checkpoint("two")


@saving("deferred_and_empty")
def _(tf, session):
    empty, deferred = tf.train.Saver(allow_empty=True), tf.train.Saver(defer_build=True)
    model(tf, session)
    early = outcome(deferred.save, session, "./m")
    deferred.build()
    empty.restore(session, "./absent")
    nothing = empty.save(session, "./nothing")
    return early, nothing, tf.train.list_variables(deferred.save(session, "./m")), listing()


@saving("state_functions")
def _(tf, session):
    model(tf, session)
    prefix = tf.train.Saver().save(session, "out/m", 1)
    proto = tf.train.generate_checkpoint_state_proto("out", "out/m-1", ["out/m-0"], [1, 2], 3)
    tf.train.update_checkpoint_state("out", "out/m-1", ["/elsewhere/m-0"])
    found = (
        proto.SerializeToString(),
        state_file("out"),
        str(tf.train.get_checkpoint_state("out")),
        tf.train.get_checkpoint_state("absent"),
        [tf.train.checkpoint_exists(path) for path in (prefix, "out/m-*", "out/m")],
        len(tf.train.get_checkpoint_mtimes([prefix, "out/m-7"])),
        list(tf.train.checkpoints_iterator("out", timeout=0)),
        outcome(tf.train.update_checkpoint_state, os.getcwd(), os.path.abspath("checkpoint")),
    )
    tf.train.remove_checkpoint(prefix)
    return found, listing("out"), tf.train.latest_checkpoint("out")


@saving("reader")
def _(tf, session):
    whole = [tf.Variable("text", name="s"), tf.Variable(TABLE, name="t")]
    model(tf, session)
    reader = tf.train.NewCheckpointReader(tf.train.Saver().save(session, "./m"))
    os.mkdir("empty")
    return (
        tf.train.load_checkpoint(tf.train.Saver(whole).save(session, "./w")).debug_string(),
        sorted(reader.get_variable_to_shape_map().items()),
        sorted((name, dtype.name) for name, dtype in reader.get_variable_to_dtype_map().items()),
        [reader.has_tensor(name) for name in ("a", "a:0", b"net/b")],
        [reader.get_tensor(name) for name in ("net/table", "net/b", "s")],
        tf.train.load_variable("./m", "a:0"),
        outcome(reader.get_tensor, "absent"),
        outcome(tf.train.load_checkpoint, "./absent"),
        outcome(tf.train.load_checkpoint, "empty"),
    )


@saving("init_from_checkpoint")
def _(tf, session):
    model(tf, session)
    tf.train.Saver().save(session, "./m")
    zeros = tf.zeros([6, 2])
    with tf.variable_scope("new"):
        by_scope = [tf.get_variable("b", initializer=0), table(tf, "table", 3, initializer=zeros)]
    with tf.variable_scope("root"):
        from_root = tf.get_variable("a", [2], use_resource=True)
    by_name, direct = table(tf, "named", 2, 1, initializer=zeros), tf.Variable([0.0, 0.0])
    tf.train.init_from_checkpoint(".", {"net/": "new/", "/": "root/"})
    tf.train.init_from_checkpoint("./m", {"net/table": "named", "a": direct})
    session.run(tf.global_variables_initializer())
    variables = [*by_scope, from_root, by_name, direct]
    wrong = [{"absent": direct}, {"net/table": direct}, {"a": "nobody"}, {"other/": "new/"}]
    return (
        session.run([tf.convert_to_tensor(variable) for variable in variables]),
        [outcome(tf.train.init_from_checkpoint, ".", names) for names in wrong],
    )


def collections_of(meta_graph):
    return sorted((key, str(value)) for key, value in meta_graph.collection_def.items())


@saving("meta_graph/collections")
def _(tf, session):
    a, _, _ = model(tf, session)
    items = {"n": 3, "f": 0.5, "s": "é", "b": b"\xff", "v": a, "op": a.op, "odd": object()}
    for key, item in items.items():
        tf.add_to_collection(key, item)
    tf.add_to_collection("savers", tf.train.Saver())
    tf.train.get_or_create_global_step()
    meta_graph = tf.train.export_meta_graph()
    chosen = tf.train.export_meta_graph(collection_list=["n"])
    return collections_of(meta_graph), collections_of(chosen)


@saving("meta_graph/options")
def _(tf, session):
    x = tf.placeholder(tf.float32, [2, 2], "x")
    with tf.name_scope("inner"), tf.device("/cpu:1"):
        w = tf.Variable([[1.0], [2.0]], name="w")
        tf.add_to_collection("outputs", tf.matmul(x, w, name="y"))
    tf.add_to_collection("outputs", x)
    tf.train.Saver(name="unwanted")
    saver = tf.train.Saver()
    scoped = tf.train.export_meta_graph(export_scope="inner", clear_devices=True)
    lean = saver.export_meta_graph("m.txt", None, True, None, False, True, True)
    return (
        [(n.name, list(n.input), n.device) for n in scoped.graph_def.node],
        collections_of(scoped),
        [(n.name, sorted(n.attr)) for n in lean.graph_def.node],
        [op.name for op in lean.meta_info_def.stripped_op_list.op],
        lean.meta_info_def.stripped_default_attrs,
        listing(),
    )
